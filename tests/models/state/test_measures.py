import numpy as np
import pytest

from aratlive.models.geometry.bones import Bones
from aratlive.models.geometry.triangulation import Points
from aratlive.models.state.imputer import bridged, impute
from aratlive.models.state.kinematics import Kinematics
from aratlive.models.state.record import JOINTS, Motion
from aratlive.models.state.smoothness import ldlj, movement_units, sparc, speeds


def minimum_jerk(share):
    share = np.clip(share, 0, 1)
    return share**3 * (10 - 15 * share + 6 * share**2)


def test_sparc_and_ldlj_give_the_reference_values():
    speed = np.exp(-5 * np.arange(-1, 1, 0.01) ** 2)
    assert sparc(speed, 100) == pytest.approx(-1.41403, abs=1e-5)
    assert ldlj(speed, 100) == pytest.approx(-5.81636, abs=1e-5)


def test_each_separate_reach_is_one_movement_unit():
    times_s = np.arange(100) / 30
    path_m = np.outer(sum(0.1 * minimum_jerk(times_s - start_s) for start_s in (0.1, 1, 2)), [1, 0, 0])
    speed = speeds(path_m, 30)
    assert movement_units(speed, 30) == 3
    assert speed.max() == pytest.approx(0.1875, rel=0.05)


def test_angles_of_an_arm_held_out_to_the_side_with_the_forearm_forward():
    motion = Motion.blank(12)
    motion.body_depth_known = 1
    places_m = {
        "shoulder": (0, 0.2, 0),
        "other_shoulder": (0, -0.2, 0),
        "hips": (0, 0, -0.5),
        "elbow": (0, 0.4, -0.2),
    }
    places_m |= {"wrist": (0.3, 0.4, -0.2), "middle_mcp": (0.4, 0.4, -0.2)}
    places_m |= {"index_mcp": (0.4, 0.38, -0.2), "little_mcp": (0.4, 0.44, -0.2)}
    for name, place_m in places_m.items():
        motion.joints_m[:, JOINTS.index(name)] = place_m
    angles = Kinematics(motion)
    assert [angles.abduction_deg[-1], angles.elbow_flexion_deg[-1]] == pytest.approx([45, 90])
    assert [angles.trunk_lean_deg[-1], angles.forearm_rotation_deg[-1]] == pytest.approx([0, 0])
    np.testing.assert_allclose(angles.palm_normal[-1], [0, 0, -1])


def test_a_stretched_bone_is_restored_by_moving_its_less_certain_end():
    bones, covariance_m2 = Bones([(0, 1)], 0.001), np.array([1e-6, 1e-3])[:, None, None] * np.eye(3)
    for length_m in (0.3, 0.3, 0.3, 0.36):
        held = bones.hold(Points(np.array([[0, 0, 0], [length_m, 0, 0]]), covariance_m2))
    np.testing.assert_allclose(held.position_m, [[0, 0, 0], [0.3, 0, 0]], atol=1e-3)


def test_the_imputer_beats_a_straight_line_and_marks_only_short_gaps(bundle):
    true_m = np.outer(minimum_jerk(np.arange(90) / 30 - 0.5), [0.1, 0, 0.35])
    motion, seen = Motion.blank(90), np.ones(90, bool)
    seen[16:25] = seen[60:80] = False
    motion.hand_seen = seen
    motion.joints_m[seen] = true_m[seen, None]
    filled, imputed = impute(bundle, motion)
    assert np.flatnonzero(imputed).tolist() == list(range(16, 25))
    np.testing.assert_array_equal(filled.hand_seen, seen)
    errors_m = [
        np.abs(path_m - true_m)[imputed].mean() for path_m in (filled.joints_m[:, -1], bridged(true_m, seen))
    ]
    assert errors_m[0] < 0.7 * errors_m[1]
