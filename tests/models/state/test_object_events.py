"""What is read from an object's track, on tracks whose events are known."""

import numpy as np
import pytest

from aratlive.models.protocol.items import find_item
from aratlive.models.rules.object_size import size_ratio
from aratlive.models.state.object_events import lift_and_put_down_s
from aratlive.models.state.object_modes import object_spans
from aratlive.models.state.object_path import revise_object_path
from aratlive.models.state.record import RATE_HZ, Motion

HOME_M = np.array([0.2, 0, 0])
TO_SHELF = {1.5: (0, 0, 0), 2.0: (0.05, 0, 0.25), 2.5: (0.2, 0, 0.37)}


def path_m(waypoints):
    times_s = np.arange(4 * RATE_HZ) / RATE_HZ
    return np.transpose(
        [np.interp(times_s, list(waypoints), axis) for axis in zip(*waypoints.values(), strict=True)]
    )


def handled(waypoints, depth_known=True, lets_go=True):
    """The hand arrives at 1 s, moves the object through the waypoints, and withdraws from 3 s."""
    motion = Motion.blank(4 * RATE_HZ)
    away_m = path_m({0: -HOME_M, 1: (0, 0, 0), 3: (0, 0, 0), 4: -HOME_M * lets_go})
    motion.arm_seen = motion.hand_seen = motion.object_known = motion.object_seen = 1
    motion.depth_known, motion.object_home_m, motion.object_m = depth_known, HOME_M, path_m(waypoints)
    motion.palm_m = motion.grip_m = HOME_M + motion.object_m + away_m
    motion.object_gap_m = np.linalg.norm(away_m, axis=1)
    motion.object_at_home = ~motion.object_m.any(axis=1)
    return motion


def modes(motion):
    return [span.mode.name for span in object_spans(motion)]


@pytest.mark.parametrize("depth_known", [True, False])
def test_a_lift_to_the_shelf(depth_known):
    motion = handled(TO_SHELF, depth_known)
    assert lift_and_put_down_s(motion) == pytest.approx((1.5, 2.5), abs=0.1)
    assert modes(motion) == ["RESTING", "TOUCHED", "LIFTED", "CARRIED", "PUT_DOWN", "LET_GO"]


def test_a_thing_that_is_still_held_is_not_put_down():
    assert lift_and_put_down_s(handled(TO_SHELF, lets_go=False)) == (pytest.approx(1.5, abs=0.1), None)


def test_a_hand_that_is_not_seen_does_not_let_go():
    motion = handled(TO_SHELF)
    motion.arm_seen[70:] = motion.hand_seen[70:] = 0
    assert lift_and_put_down_s(motion)[1] is None


@pytest.mark.parametrize(
    ("object_drop_m", "put_down_s"), [(0.1, 2.4), (0.0, None)], ids=["falls", "is tipped"]
)
def test_a_fall_is_the_object_s_own(object_drop_m, put_down_s):
    """In both, the hand ends 10 cm higher above the object than it was."""
    motion = handled({1.5: (0, 0, 0), 1.8: (0, 0, 0.2), 2.2: (0.1, 0, 0.2)}, lets_go=False)
    change = path_m({2.2: (0, 0, 0), 2.4: (0, 0, 1)})
    motion.object_m -= object_drop_m * change
    motion.grip_m += (0.1 - object_drop_m) * change
    assert lift_and_put_down_s(motion)[1] == pytest.approx(put_down_s, abs=0.1)


def test_a_put_down_that_happened_out_of_sight_has_no_time():
    motion = handled(TO_SHELF)
    motion.object_seen[62:100] = 0
    assert lift_and_put_down_s(motion) == (pytest.approx(1.5, abs=0.1), None)
    assert modes(motion)[-3:] == ["UNKNOWN", "PUT_DOWN", "LET_GO"]


def test_a_push_is_no_lift():
    motion = handled({1.5: (0, 0, 0), 2.5: (0.2, 0, 0)})
    assert lift_and_put_down_s(motion) == (None, None)
    assert modes(motion) == ["RESTING", "TOUCHED", "PUSHED"]


@pytest.mark.parametrize("end_m", [(0.2, 0, 0.06), (0.01, 0, 0.024)], ids=["slides away", "rocks"])
def test_one_view_does_not_take_a_shallow_or_slight_rise_for_a_lift(end_m):
    waypoints = {1.5: (0, 0, 0), 2.5: end_m}
    assert lift_and_put_down_s(handled(waypoints, depth_known=False))[0] is None
    assert lift_and_put_down_s(handled(waypoints))[0] is not None


def test_a_hidden_object_is_unknown():
    motion = handled(TO_SHELF)
    motion.object_seen[40:] = 0
    assert lift_and_put_down_s(motion) == (None, None)
    assert modes(motion)[-1] == "UNKNOWN"


@pytest.mark.parametrize(("hand_rise_m", "is_filled_in"), [(0.3, True), (0.0, False)])
def test_a_hidden_journey_is_filled_in_only_if_the_hand_made_it(hand_rise_m, is_filled_in):
    past = handled({1.5: (0, 0, 0), 2.5: (0, 0, hand_rise_m)})[:85]
    past.object_seen[40:] = past.object_m[40:] = 0
    now = Motion(past.values[-1].copy())
    now.object_seen, now.object_at_home, now.object_m = 1, 0, (0, 0, 0.3)
    assert revise_object_path(past, now) == (40 if is_filled_in else None)
    assert past.object_m[60, 2] == pytest.approx(0.15 if is_filled_in else 0, abs=0.02)


@pytest.mark.parametrize(
    ("item", "fits"), [("block-5cm", True), ("block-10cm", False), ("block-2.5cm", False)]
)
def test_a_measured_block_fits_only_its_own_item(item, fits):
    motion = Motion.blank(3)
    assert size_ratio(find_item(item), motion) is None
    motion.object_size_m = find_item("block-5cm").object_extent_m * 1.1
    assert (size_ratio(find_item(item), motion) is None) == fits
