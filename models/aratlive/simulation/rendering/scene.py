"""What there is to draw: a part that never moves, and a part for each frame."""

import numpy as np

from aratlive.models.arrays import Floats, unit
from aratlive.simulation.figure import body as bones
from aratlive.simulation.figure.kit import TABLE_TOP_M
from aratlive.simulation.figure.object_truth import water
from aratlive.simulation.figure.performance import Performance
from aratlive.simulation.figure.rotations import Z
from aratlive.simulation.figure.skinning import bone_transforms
from aratlive.simulation.rendering import room
from aratlive.simulation.rendering.look import Look
from aratlive.simulation.rendering.meshes import Mesh, cup, join
from aratlive.simulation.rendering.person import dress
from aratlive.simulation.rendering.therapist import has_therapist, therapist_transforms

_UNDER_THE_FLOOR_M = np.array([0, 0, -1.0])
_CLEAR_OPACITY = 0.25
_WATER = (0.62, 0.72, 0.8)
_FINGER_BONES = [(joint - 1, joint) for joint in range(2, 21) if joint % 4 != 1]
_PALM_BONES = [(0, knuckle) for knuckle in (2, 5, 9, 13, 17)]


class Scene:
    """Always of a right arm: a left-arm trial is drawn through a mirror."""

    def __init__(self, performance: Performance, look: Look) -> None:
        motion = performance.motion
        body, layout = motion.trunk.body, motion.layout
        self._performance, self._motion, self._light = (
            performance,
            motion,
            unit(np.array(look.light_direction)),
        )
        self.furniture = room.furnish(layout, body, look)
        self._thing = room.thing_mesh(layout.thing, look) if layout.thing else None
        pours = layout.thing is not None and layout.thing.kind == "glass"
        self._water = water(layout, motion.thing) if pours and motion.thing else None

        self.object_opacity = _CLEAR_OPACITY if pours and look.clear_glass else 1.0

        transforms = bone_transforms(motion.trunk, motion.arm, motion.other_arm)
        moving, legs = dress(body, look.skin_tone, look.attire).split(slice(bones.SPINE, None))
        self._people = [(moving, transforms)]
        still = [legs.posed(transforms[0])]
        if has_therapist(motion, look):
            transforms = therapist_transforms(motion, look)
            therapist = dress(body, look.therapist_skin_tone, look.therapist_attire, standing=True)
            arm, rest = therapist.split(slice(bones.RIGHT_ARM + bones.UPPER_ARM, bones.LEFT_ARM))
            self._people.append((arm, transforms))
            still.append(rest.posed(transforms[0]))
        self.still_people = join(still)

    def moving(self, frame: int) -> Mesh:
        """People and water. It has the same faces and colours in every frame."""
        parts = [person.posed(transforms[frame]) for person, transforms in self._people]
        if self._water:
            lip_m, flowing, missing = self._water
            fall_m = lip_m[frame, Z] - TABLE_TOP_M - 0.002
            stream = cup(0.003 * flowing[frame], fall_m, 0, fall_m, _WATER, 0.5)
            radius_m = 0.05 * min(missing[: frame + 1].sum() / 15, 1) ** 0.5
            puddle = cup(radius_m, 0.001, radius_m / 2, 0.001, _WATER, 0.5)
            parts.append(stream.moved([*lip_m[frame, :2], TABLE_TOP_M + 0.002]))
            parts.append(puddle.moved([*lip_m[missing.argmax(), :2], TABLE_TOP_M + 0.001]))
        return join(parts)

    def objects(self, frame: int, with_object: bool = True) -> Mesh | None:
        """The object, and the glass that is poured into. They are drawn last, since glass may be clear."""
        if not (self._thing and self._motion.thing):
            return None
        centre_m = self._motion.thing.centre_m[frame] if with_object else _UNDER_THE_FLOOR_M
        parts = [self._thing.moved(centre_m, self._motion.thing.rotation[frame])]
        if self._water:
            parts.append(self._thing.moved(self._motion.layout.target_m))
        return join(parts)

    def shelf_shadow_m(self) -> Floats:
        corners_m = room.shelf_corners_m(self._motion.layout)
        return self._on_table_m(corners_m[[0, 1, 2, 0, 2, 3]] if len(corners_m) else corners_m)

    def shadows_m(self, frame: int) -> Floats:
        """Triangles on the table, below the bones of both arms and the object."""
        motion, performance = self._motion, self._performance
        if motion.thing is None or motion.layout.thing is None:
            return np.zeros((0, 3))
        ends_m, radii_m = [], []
        for arm, hand_m, flip in (
            (motion.arm, performance.hand_m, 1),
            (motion.other_arm, performance.other_hand_m, -1),
        ):
            ends_m.append(arm.joints_m[frame][[[0, 1], [1, 2]]] * [flip, 1, 1])
            ends_m.append(hand_m[frame][_PALM_BONES + _FINGER_BONES] * performance.flip)
            radii_m += [0.04, 0.03, *[0.016] * len(_PALM_BONES), *[0.008] * len(_FINGER_BONES)]
        half_m = motion.layout.thing.half_m
        longest = int(half_m.argmax())
        axis_m = motion.thing.rotation[frame][:, longest] * max(half_m[longest] - half_m.min(), 1e-4)
        ends_m.append(motion.thing.centre_m[frame] + np.array([[-axis_m, axis_m]]))
        radii_m.append(half_m.min())
        start_m, end_m = self._on_table_m(np.concatenate(ends_m)).swapaxes(0, 1)
        along_m = unit(end_m - start_m) * np.array(radii_m)[:, None]
        across_m = np.cross(along_m, np.eye(3)[Z])
        outline_m = [
            start_m - along_m,
            start_m + across_m,
            end_m + across_m,
            end_m + along_m,
            end_m - across_m,
            start_m - across_m,
        ]
        return np.stack(outline_m, axis=1)[:, [0, 1, 2, 0, 2, 3, 0, 3, 4, 0, 4, 5]].reshape(-1, 3)

    def _on_table_m(self, points_m: Floats) -> Floats:
        drop_m = points_m[..., Z:] - TABLE_TOP_M - 0.0005
        cast_m: Floats = points_m - self._light * drop_m / self._light[Z]
        return cast_m
