"""The object's filter, on sightings of a thing whose path is known."""

from types import SimpleNamespace

import numpy as np

from aratlive.models.arrays import lengths
from aratlive.models.geometry.triangulation import Points
from aratlive.models.perception.objects.detection import ObjectDetection
from aratlive.models.perception.trial_setup import TrialSetup
from aratlive.models.protocol.items import find_item
from aratlive.models.protocol.vocabulary import Side
from aratlive.models.state import object_filter
from aratlive.models.state.object_estimator import ObjectEstimator
from tests.plain import object_filter as plain
from tests.support import camera_at

CAMERAS = tuple(camera_at(place_m) for place_m in ([0, 1.8, 0.1], [0, -1.8, 0.1], [0.4, 0, 1.9]))
CARRIED_M = np.linspace([0, 0, 0], [0.1, 0, 0.3], 30)


def displacements_m(path_m, grips_m=None, views=lambda frame: range(3), strays_m=lambda frame, view: 0):
    estimator, found = ObjectEstimator(TrialSetup(find_item("block-5cm"), Side.RIGHT, CAMERAS)), []
    home_px = {view: camera.project(path_m[:1])[0] for view, camera in enumerate(CAMERAS)}
    for frame, grip_m in enumerate(path_m if grips_m is None else grips_m):
        now_px = {v: CAMERAS[v].project(path_m[[frame]] + strays_m(frame, v))[0] for v in views(frame)}
        pose = SimpleNamespace(grip_m=grip_m + np.array([0, 0.03, 0]), depth_known=True)
        found.append(estimator.step(ObjectDetection(home_px, now_px, frame == 0, True), pose).displacement_m)
    return np.array(found)


def test_the_hand_carries_it_through_frames_that_only_the_view_from_above_shows():
    found_m = displacements_m(CARRIED_M, views=lambda frame: [2] if 10 < frame < 20 else range(3))
    assert lengths(found_m - CARRIED_M).max() < 0.005


def test_one_views_stray_match_hardly_moves_it():
    found_m = displacements_m(
        CARRIED_M, strays_m=lambda frame, view: np.array([0, 0, 0.12]) * ((frame, view) == (15, 0))
    )
    assert lengths(found_m - CARRIED_M).max() < 0.015


def test_it_follows_a_fall_from_a_hand_that_stays():
    path_m, grips_m = np.zeros((2, 20, 3))
    path_m[1:10, 2] = grips_m[1:, 2] = 0.1
    assert abs(displacements_m(path_m, grips_m)[13, 2]) < 0.01


def test_the_compiled_update_equals_the_plain_one_and_one_view_leaves_the_depth_open():
    origins_m = np.array([camera.position_m for camera in CAMERAS])
    rays, prior = -origins_m / lengths(origins_m)[:, None], Points(np.full(3, 0.02), 0.05**2 * np.eye(3))
    sigma_m = np.array([[0.01, 0.01, 0.01], [np.inf, np.inf, 0.01]])
    twice = Points(np.array([prior.position_m] * 2), np.array([prior.covariance_m2] * 2))
    expected = plain.updated(twice, origins_m[None], rays[None], sigma_m)
    by_three, by_one = (
        object_filter.updated(prior.position_m, prior.covariance_m2, origins_m[first:], rays[first:], 0.01)
        for first in (0, 2)
    )
    np.testing.assert_allclose([by_three[0], by_one[0]], expected.position_m, atol=1e-12)
    np.testing.assert_allclose([by_three[1], by_one[1]], expected.covariance_m2, atol=1e-12)
    assert lengths(by_three[0]) < 0.003
    assert by_one[1][2, 2] > 20 * by_three[1][2, 2]
