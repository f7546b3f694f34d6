"""The test kit, laid out for a right arm. The origin is on the floor, below the table's near edge."""

from dataclasses import dataclass

import numpy as np

from aratlive.models.arrays import Floats, lengths
from aratlive.models.errors import InputError
from aratlive.models.protocol.items import ITEMS
from aratlive.simulation.figure.body import Body
from aratlive.simulation.figure.hand import DIGITS, INDEX
from aratlive.simulation.figure.rotations import Y, Z

TABLE_TOP_M, TABLE_WIDTH_M, TABLE_DEPTH_M = 0.75, 0.76, 0.49
SHELF_TOP_M, SHELF_WIDTH_M, SHELF_DEPTH_M = TABLE_TOP_M + 0.37, 0.46, 0.23
SEAT_HEIGHT_M = 0.46
PLANK_M, LID_FLOOR_M, PEG_M = 0.015, 0.002, 0.05

HEAD_TARGETS = {"hand-behind-head": "occiput", "hand-on-head": "crown", "hand-to-mouth": "mouth"}


@dataclass(frozen=True)
class Thing:
    """An object to be moved, with its own z axis up."""

    kind: str  # block, ball, stone, glass, tube, washer, bearing or marble
    size_m: tuple[float, float, float]
    finger: int = INDEX  # that opposes the thumb

    @property
    def half_m(self) -> Floats:
        return np.array([side_m / 2 for side_m in self.size_m])

    @property
    def is_box(self) -> bool:
        return self.kind in ("block", "stone")

    @property
    def is_sphere(self) -> bool:
        return self.kind == "ball" or self.is_pinched

    @property
    def is_pinched(self) -> bool:
        return self.kind in ("bearing", "marble")

    @property
    def is_tall(self) -> bool:
        return self.kind in ("glass", "tube")

    def gap_m(self, points_m: Floats) -> Floats:
        """Signed distance from the surface, for points in the object's frame."""
        if self.is_sphere:
            return lengths(points_m) - self.size_m[0] / 2
        if self.is_box:
            beyond_m = np.abs(points_m) - self.half_m
        else:
            beyond_m = np.stack([lengths(points_m[..., :2]), np.abs(points_m[..., Z])], -1) - self.half_m[1:]
        gap_m: Floats = lengths(np.maximum(beyond_m, 0)) + np.minimum(beyond_m.max(axis=-1), 0)
        return gap_m


THINGS = {
    **{
        f"block-{side:g}cm": Thing("block", (side / 100, side / 100, side / 100))
        for side in (10, 2.5, 5, 7.5)
    },
    "ball": Thing("ball", (0.073, 0.073, 0.073)),
    "stone": Thing("stone", (0.01, 0.10, 0.025)),
    "pour": Thing("glass", (0.066, 0.066, 0.12)),
    "tube-2.25cm": Thing("tube", (0.0225, 0.0225, 0.115)),
    "tube-1cm": Thing("tube", (0.01, 0.01, 0.16)),
    "washer": Thing("washer", (0.035, 0.035, 0.003)),
    **{
        f"{kind}-{finger}": Thing(kind, (size_m, size_m, size_m), DIGITS.index(finger))
        for kind, size_m in (("bearing", 0.006), ("marble", 0.015))
        for finger in ("index", "middle", "ring")
    },
}


@dataclass(frozen=True)
class Layout:
    seat_m: Floats  # on the seat, between the hips
    thing: Thing | None = None  # None for gross items, which have no table either
    start_m: tuple[float, float, float] = (0, 0, 0)  # the object's centre
    target_m: tuple[float, float, float] = (0, 0, 0)  # where it belongs; for pouring, the second glass
    shelf_edge_m: float | None = None  # y of the near edge, for items that use the shelf

    def support_m(self, centre_m: Floats) -> float:
        """The height at which the object's centre comes to rest if it is let go here."""
        assert self.thing is not None
        for place_m in (self.target_m, self.start_m):
            offset_m = centre_m - place_m
            if lengths(offset_m[:2]) < 0.035 and offset_m[Z] > -0.02:
                return place_m[Z]
        on_shelf = (
            self.shelf_edge_m is not None and centre_m[Y] > self.shelf_edge_m and centre_m[Z] > SHELF_TOP_M
        )
        return (SHELF_TOP_M if on_shelf else TABLE_TOP_M) + self.thing.size_m[Z] / 2


def lay_out(item_name: str, body: Body, rng: np.random.Generator) -> Layout:
    if item_name in HEAD_TARGETS:
        return Layout(np.array([0, -0.3, SEAT_HEIGHT_M]))
    if item_name not in THINGS:
        raise InputError(f"Unknown item {item_name[:40]!r}. Choose from: {', '.join(i.name for i in ITEMS)}.")
    thing = THINGS[item_name]
    # An examiner seats a small patient closer, and on a cushion, so that the kit is within reach.
    closest_m = 0.06 if thing.kind in ("tube", "washer") else 0.11
    gap_m = np.interp(body.upper_arm_m + body.forearm_m, [0.44, 0.56], [closest_m, 0.16]) + rng.uniform(
        -0.01, 0.01
    )
    height_m = max(SEAT_HEIGHT_M, TABLE_TOP_M + 0.015 + body.upper_arm_m - body.arm_m[1, Z])
    seat_m = np.array([rng.uniform(-0.015, 0.015), -gap_m - min(body.trunk_depth_m[1], 0.17), height_m])

    x_m = body.arm_m[1, 0] / 2 + rng.uniform(-0.015, 0.015)
    y_m, z_m = rng.uniform(0, 0.015), TABLE_TOP_M + thing.half_m[Z]
    if thing.kind == "glass":
        x_m = rng.uniform(0.07, 0.085)
        return Layout(seat_m, thing, (x_m, y_m + 0.10, z_m), (-x_m, y_m + 0.10, z_m))
    if thing.kind in ("tube", "washer"):
        y_m, z_m = y_m + (0.075 if thing.kind == "tube" else 0.05), z_m + PLANK_M
        return Layout(seat_m, thing, (x_m, y_m, z_m), (x_m, y_m + 0.30, z_m))
    edge_m = rng.uniform(0.20, 0.25)
    y_m += rng.uniform(0.075, 0.10) if thing.is_box else 0.05
    z_m += 0 if thing.is_box else LID_FLOOR_M
    inset_m = max(thing.half_m[Y] + 0.015, 0.048)
    target_m = (x_m + rng.uniform(-0.02, 0.04), edge_m + inset_m, z_m + SHELF_TOP_M - TABLE_TOP_M)
    return Layout(seat_m, thing, (x_m, y_m, z_m), target_m, edge_m)
