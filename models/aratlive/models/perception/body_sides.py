"""Puts right the views in which the body network has taken left for right.

It does so from the far side in one look of ten, and now and then from above. The face is still drawn the
right way round from the side, and the points are good once they are named again.
"""

import numpy as np

from aratlive.models.arrays import Floats
from aratlive.models.compiling import Doubles1, Doubles2, compiled
from aratlive.models.perception.landmarks import EARS, NOSE, SHOULDERS, Body
from aratlive.models.perception.trial_setup import TrialSetup
from aratlive.models.small_algebra import cross, direction, minus, plus, row, set_row, times, triple

_FACE_VOTES = 2  # so that a view's face outvotes its own shoulders
_SIDES = (*SHOULDERS, *EARS)


@compiled
def _leftwards(shape_m: Doubles2, trunk_direction: Doubles1) -> Floats:
    """In the camera's axes: by the shoulders, and by the face."""
    left_shoulder, right_shoulder, left_ear, right_ear = _SIDES
    ears_m = times(0.5, plus(row(shape_m, left_ear), row(shape_m, right_ear)))
    by_face = cross(triple(trunk_direction, 0), minus(row(shape_m, NOSE), ears_m))
    directions = np.empty((2, 3))
    set_row(directions, 0, direction(minus(row(shape_m, left_shoulder), row(shape_m, right_shoulder))))
    set_row(directions, 1, direction(by_face))
    return directions


def with_sides_agreed(setup: TrialSetup, bodies: dict[int, Body]) -> dict[int, Body]:
    if not setup.is_rig:
        return bodies
    to_left, by_shoulders = np.zeros(3), {}
    for view, body in bodies.items():
        by_shoulders[view], by_face = (
            _leftwards(body.shape_m, body.trunk_direction) @ setup.cameras[view].rotation
        )
        to_left += by_shoulders[view] if body.seen_from_above else by_shoulders[view] + _FACE_VOTES * by_face
    return {
        view: body.with_sides_swapped() if by_shoulders[view] @ to_left < 0 else body
        for view, body in bodies.items()
    }
