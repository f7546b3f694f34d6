"""Views in which the body network has taken left for right."""

from dataclasses import replace

import numpy as np
import pytest

from aratlive.models.perception.body_sides import with_sides_agreed
from aratlive.models.perception.landmarks import EARS, NOSE, SHOULDERS, Body
from aratlive.models.perception.trial_setup import TrialSetup
from aratlive.models.protocol.items import find_item
from aratlive.models.protocol.vocabulary import Side
from tests.support import camera_at

CAMERAS = tuple(camera_at(place_m) for place_m in ([0.2, 1.8, 0.2], [0.3, -1.6, 0.3], [0.2, 0, 1.9]))
SETUP = TrialSetup(find_item("hand-on-head"), Side.RIGHT, CAMERAS)


def seen_from(view, nose_m=(0.1, 0, 0.65)):
    """A person who faces along x, so that their left is along y."""
    points_m = np.zeros((33, 3))
    points_m[SHOULDERS] = [0, 0.18, 0.5], [0, -0.18, 0.5]
    points_m[EARS], points_m[NOSE] = [0, 0, 0.65], nose_m
    return Body(CAMERAS[view].project(points_m), np.ones(33), points_m @ CAMERAS[view].rotation.T)


@pytest.mark.parametrize("swapped", [(), (0,), (2,), (0, 2)], ids=["none", "far side", "top", "two of three"])
def test_swapped_views_are_named_again(swapped):
    true = {view: seen_from(view) for view in range(3)}
    drawn = {view: body.with_sides_swapped() if view in swapped else body for view, body in true.items()}
    for view, body in with_sides_agreed(SETUP, drawn).items():
        np.testing.assert_array_equal(body.points_px, true[view].points_px)


def test_a_head_that_is_turned_aside_swaps_nothing():
    bodies = {view: seen_from(view, nose_m=(-0.01, 0.1, 0.65)) for view in range(3)}
    assert all(body is bodies[view] for view, body in with_sides_agreed(SETUP, bodies).items())


def test_a_lone_camera_has_nothing_to_check_against():
    drawn = seen_from(0).with_sides_swapped()
    assert with_sides_agreed(replace(SETUP, cameras=CAMERAS[:1]), {0: drawn})[0] is drawn
