"""Whether a person is standing."""

from aratlive.models.arrays import unit
from aratlive.models.perception.landmarks import KNEES, MID_HIPS, MID_SHOULDERS, Body


def looks_standing(body: Body) -> bool:
    """Thighs in line with the trunk. The network guesses hidden legs as straight, so where the knees
    are out of the picture an arm must also hang to the hips, as it cannot over a lap or a table."""
    down = -body.trunk_direction
    hips_m = MID_HIPS @ body.shape_m
    if body.seen_from_above or unit(body.shape_m[KNEES].mean(axis=0) - hips_m) @ down < 0.6:
        return False
    if body.visibility[KNEES].min() > 0.5:
        return True
    shoulders_px, hips_px = (MID_SHOULDERS @ body.points_px), (MID_HIPS @ body.points_px)
    trunk_px = hips_px - shoulders_px
    drop = (body.points_px[[15, 16]] - shoulders_px) @ trunk_px / (trunk_px @ trunk_px)
    return bool(body.visibility[KNEES].max() < 0.05 and drop.max() > 0.92)
