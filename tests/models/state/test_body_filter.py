"""The body filter, on the points of a body whose pose is known."""

import numpy as np
import pytest

from aratlive.models.arrays import lengths
from aratlive.models.state import body_filter, body_model
from aratlive.models.state.body_filter import DEPTH_PAIRS, LANDMARK_POINTS, OFFSET_LANDMARKS, BodyState, Looks
from aratlive.models.state.body_model import AT, Point
from tests.plain import body_filter as plain
from tests.support import camera_at

CAMERAS = [camera_at(position_m) for position_m in ([0.2, 1.8, 0.2], [1.6, -0.6, 0.3], [0.4, 0, 1.7])]
NOISE_M, FRAMES = 0.005, 90
BONES_M = (0.30, 0.21, 0.09)


def true_parameters(frame):
    """A long upper arm and a short forearm reach forward and up, while the trunk leans 6 cm."""
    parameters, share = body_model.by_parameter("usual"), (1 - np.cos(np.pi * frame / FRAMES)) / 2
    parameters[AT["bones_m"]], parameters[AT["travel_m"]] = BONES_M, (0.06 * share, 0, 0)
    parameters[AT["upper_arm"]] = (0.2 + share, 0.1, share - 1)
    parameters[AT["forearm"]] = parameters[AT["hand"]] = (1, 0, 1.3 * share - 0.3)
    return parameters


def looks_at(points_m, rng, hidden=(), shift_m=0.0):
    """`shift_m` moves every point in the first view, as a knock to its camera would."""
    image_points = []
    for view, camera in enumerate(CAMERAS):
        local_m = camera.to_camera(points_m[LANDMARK_POINTS])
        local_m[:, :2] += rng.normal(0, NOISE_M, (len(local_m), 2))
        local_m[:, 0] += shift_m * (view == 0)
        image_points.append(local_m[:, :2] / local_m[:, 2:])
    sigma_m = np.tile(np.where(np.isin(LANDMARK_POINTS, hidden), np.inf, NOISE_M), (len(CAMERAS), 1))
    no_depths = np.zeros((len(CAMERAS), len(DEPTH_PAIRS)))
    rig = [camera.rotation for camera in CAMERAS], [camera.translation_m for camera in CAMERAS]
    return Looks(*(np.array(x) for x in (*rig, image_points, sigma_m, no_depths, no_depths + np.inf)))


def reach(seed=0, **options):
    rng = np.random.default_rng(seed)
    return [looks_at(body_model.points_m(true_parameters(n)), rng, **options) for n in range(FRAMES)]


def first_state():
    return BodyState.first(body_model.by_parameter("usual"), len(CAMERAS), np.full(OFFSET_LANDMARKS, 0.003))


def fits(moments):
    state, found = first_state(), []
    for looks in moments:
        found.append(body_filter.step(state, looks, 1 / 30, 1 if found else 5))
        state = found[-1].state
    return found


def misses_m(found, point):
    truths_m = [body_model.points_m(true_parameters(frame))[point] for frame in range(FRAMES)]
    return (np.array([fit.points_m[point] for fit in found]) - truths_m)[15:]


def test_it_follows_the_arm_and_the_trunk_and_learns_the_patients_own_bones():
    found = fits(reach())
    assert np.median(lengths(misses_m(found, Point.WRIST))) < NOISE_M
    assert found[-1].state.mean[AT["bones_m"]] == pytest.approx(BONES_M, abs=0.004)
    assert found[-1].state.mean[AT["travel_m"]] == pytest.approx([0.06, 0, 0], abs=0.008)


def test_its_covariance_describes_its_errors():
    found = fits(reach())
    sigmas_m = np.sqrt([np.diag(fit.point_covariance_m2[Point.WRIST]) for fit in found])[15:]
    assert 0.5 < np.std(misses_m(found, Point.WRIST) / sigmas_m) < 1.3


def with_one_view_and_its_depths():
    moments = reach(4)
    for looks in moments:
        looks.sigma_m[1:], looks.depth_steps_m[0], looks.depth_sigma_m[0] = np.inf, 0.05, 0.04
    return moments


def with_a_leap():
    moments, rng = reach(5), np.random.default_rng(5)
    moments[40:] = [looks_at(body_model.points_m(true_parameters(n)) + 0.2, rng) for n in range(40, FRAMES)]
    return moments


@pytest.mark.parametrize(
    "moments",
    [
        reach(1),
        reach(2, hidden=[Point.WRIST, Point.NOSE]),
        reach(3, hidden=list(Point)),
        with_one_view_and_its_depths(),
        with_a_leap(),
    ],
    ids=["whole", "partly hidden", "hidden", "one view", "a leap"],
)
def test_each_compiled_step_equals_the_plain_one(moments):
    state = first_state()
    for index, (looks, found) in enumerate(zip(moments, fits(moments), strict=True)):
        of_one = BodyState(*(values[None] for values in state)), Looks(*(values[None] for values in looks))
        expected = plain.step(*of_one, np.array([1 / 30]), 1 if index else 5)
        for ours, theirs in zip((*found.state, *found[1:]), (*expected.state, *expected[1:]), strict=True):
            np.testing.assert_allclose(ours, theirs[0], atol=1e-6)
        state = found.state


def test_a_hidden_hand_is_placed_by_its_arm_and_said_to_be_less_sure():
    seen, hidden = fits(reach()), fits(reach(hidden=[Point.KNUCKLES]))
    assert lengths(misses_m(hidden, Point.KNUCKLES)).max() < BONES_M[2] * 1.3
    spreads_m2 = [np.trace(found[-1].point_covariance_m2[Point.KNUCKLES]) for found in (seen, hidden)]
    assert spreads_m2[1] > 25 * spreads_m2[0]


def test_one_views_stray_elbow_does_not_move_the_arm():
    strayed = reach()
    for looks in strayed[30:]:
        looks.image_points[0, Point.ELBOW] += 0.15
    assert lengths(misses_m(fits(strayed), Point.ELBOW)).max() < 0.025


def with_elbow_at(angles_deg, doubt=1):
    """The upper arm hangs, and the forearm swings forward and up."""
    parameters, rng, looks = true_parameters(0), np.random.default_rng(0), []
    parameters[AT["upper_arm"]] = (0, 0, -1)
    for angle_rad in np.radians(angles_deg):
        parameters[AT["forearm"]] = parameters[AT["hand"]] = (np.sin(angle_rad), 0, -np.cos(angle_rad))
        looks.append(looks_at(body_model.points_m(parameters), rng))
        looks[-1].sigma_m[..., LANDMARK_POINTS > Point.ELBOW] *= doubt
    return [np.degrees(np.arccos(body_model.joint_cosines(fit.state.mean)[0])) for fit in fits(looks)]


def test_doubtful_points_bend_an_elbow_to_its_limit_and_no_further():
    for bend_deg, expected_deg in ((130, 130), (178, 150)):
        angles_deg = [*np.linspace(70, bend_deg, 30), *[bend_deg] * 20]
        assert np.median(with_elbow_at(angles_deg, doubt=20)[-10:]) == pytest.approx(expected_deg, abs=8)


def test_it_recovers_when_every_view_puts_the_arm_somewhere_else():
    assert with_elbow_at([30] * 20 + [140] * 10)[-1] == pytest.approx(140, abs=5)


def test_the_residuals_show_a_view_that_is_out():
    def by_view_m(shift_m):
        residuals_m = np.array([fit.residuals_m for fit in fits(reach(shift_m=shift_m))])
        return lengths(residuals_m[15:].mean(axis=(0, 2)))

    assert by_view_m(0).max() < 0.002
    assert by_view_m(0.04).argmax() == 0
    assert by_view_m(0.04)[0] > 0.02
