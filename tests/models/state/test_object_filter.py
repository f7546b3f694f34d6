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


def test_a_slots_result_is_the_same_alone_and_among_others():
    origins_m = np.tile([camera.position_m for camera in CAMERAS], (2, 1, 1))
    rays = -origins_m / lengths(origins_m)[..., None]
    sigma_m = np.array([[0.01, 0.01, 0.01], [np.inf, np.inf, 0.01]])
    prior = Points(np.full((2, 3), 0.02), np.tile(0.05**2 * np.eye(3), (2, 1, 1)))
    both = object_filter.updated(prior, origins_m, rays, sigma_m)
    alone = object_filter.updated(
        Points(prior.position_m[1:], prior.covariance_m2[1:]),
        origins_m[1:, 2:],
        rays[1:, 2:],
        sigma_m[1:, 2:],
    )
    np.testing.assert_allclose(both.position_m[1], alone.position_m[0])
    assert lengths(both.position_m[0]) < 0.003
    assert both.covariance_m2[1, 2, 2] > 20 * both.covariance_m2[0, 2, 2]
