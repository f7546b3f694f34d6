"""Puts right the views in which the body network has taken left for right.

It does so from the far side in one look of ten, and now and then from above. The face is still drawn the
right way round from the side, and the points are good once they are named again.
"""

import numpy as np

from aratlive.models.arrays import Floats, unit
from aratlive.models.perception.landmarks import EARS, NOSE, SHOULDERS, Body
from aratlive.models.perception.trial_setup import TrialSetup

_FACE_VOTES = 2  # so that a view's face outvotes its own shoulders


def _to_left(body: Body) -> Floats:
    return unit(body.shape_m[SHOULDERS[0]] - body.shape_m[SHOULDERS[1]])


def _to_left_by_face(body: Body) -> Floats:
    if body.seen_from_above:
        return np.zeros(3)
    return unit(np.cross(body.trunk_direction, body.shape_m[NOSE] - body.shape_m[EARS].mean(axis=0)))


def with_sides_agreed(setup: TrialSetup, bodies: dict[int, Body]) -> dict[int, Body]:
    if not setup.is_rig:
        return bodies
    rotations = {view: setup.cameras[view].rotation for view in bodies}
    votes = [
        (_to_left(body) + _FACE_VOTES * _to_left_by_face(body)) @ rotations[view]
        for view, body in bodies.items()
    ]
    to_left = np.sum(votes, axis=0)
    return {
        view: body.with_sides_swapped() if _to_left(body) @ rotations[view] @ to_left < 0 else body
        for view, body in bodies.items()
    }
