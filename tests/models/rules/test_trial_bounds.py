"""Trials that begin too late or end too soon, on paths simple enough to judge by hand."""

from types import SimpleNamespace

import numpy as np
import pytest

from aratlive.models.protocol.items import find_item
from aratlive.models.protocol.reasons import ReasonCode
from aratlive.models.rules.attempts import Attempt
from aratlive.models.rules.trial_bounds import EndCheck, began_at_target, still_going_forward
from aratlive.models.state.record import Motion

BLOCK, MOUTH = find_item("block-5cm"), find_item("hand-to-mouth")


def rising(times_s, heights_m):
    """The hand passes through these heights, and the trial ends at the last."""
    clock_s = np.arange(round(30 * times_s[-1])) / 30
    motion = Motion.blank(len(clock_s))
    motion.body_seen = motion.arm_seen = motion.hand_seen = 1
    motion.palm_m[:, 2] = np.interp(clock_s, times_s, heights_m)
    return motion


@pytest.mark.parametrize(
    ("times_s", "heights_m", "under_way"),
    [
        pytest.param([0, 2, 2.3], [0, 0, 0.045], True, id="setting out"),
        pytest.param([0, 1, 2], [0, 0, 0.3], True, id="rising"),
        pytest.param([0, 1, 2, 2.8], [0, 0, 0.45, 0.41], True, id="settling on the shelf"),
        pytest.param([0, 1, 2, 3, 4], [0, 0.3, 0, 0, 0.15], True, id="a second try"),
        pytest.param([0, 3], [0, 0], False, id="never moving"),
        pytest.param([0, 1, 2, 4.2], [0, 0, 0.2, 0.2], False, id="stuck"),
        pytest.param([0, 1, 2, 2.5], [0, 0, 0.3, 0.22], False, id="on the way back"),
        pytest.param([0, 1, 2], [0, 0.3, 0.06], False, id="there and back"),
    ],
)
def test_only_a_task_that_is_going_forward_is_cut_short(times_s, heights_m, under_way):
    assert still_going_forward(rising(times_s, heights_m), BLOCK) is under_way


def test_an_object_that_was_put_back_ends_the_try():
    motion = rising([0, 1, 2, 2.5], [0, 0.2, 0.2, 0.25])
    assert still_going_forward(motion, BLOCK)
    motion.object_seen = 1
    motion.object_m[30:50, 2] = 0.1
    assert not still_going_forward(motion, BLOCK)


@pytest.mark.parametrize(("comes_back", "under_way"), [(False, False), (True, True)])
def test_a_hand_that_has_let_go_may_leave_any_way_but_may_also_try_again(comes_back, under_way):
    motion = rising([0, 1, 1.5, 2, 4], [0, 0, 0.1, 0, 0])
    clock_s = np.arange(len(motion)) / 30
    motion.object_known = motion.object_seen = 1
    motion.object_m, motion.object_home_m = motion.palm_m, (0.2, 0, 0)
    motion.palm_m[:, 0] = np.interp(clock_s, [0, 1, 2.5, 3.3, 4], [0, 0.2, 0.2, 0, 0.15 if comes_back else 0])
    motion.palm_m[:, 1] = np.interp(clock_s, [3.3, 4], [0, 0 if comes_back else 0.2])
    motion.grip_m = motion.palm_m
    motion.object_gap_m = np.linalg.norm(motion.grip_m - motion.object_home_m - motion.object_m, axis=1)
    assert still_going_forward(motion, BLOCK) is under_way


@pytest.mark.parametrize(
    ("times_s", "heights_m", "end_s", "moves_later", "late"),
    [
        pytest.param([0, 60], [0, 0], 66, True, True, id="begun after the limit"),
        pytest.param([0, 59, 60], [0, 0, 0.2], 60.5, False, True, id="cut short by the limit"),
        pytest.param([0, 2, 4, 60], [0, 0.1, 0, 0], 66, True, True, id="a fidget, then the attempt"),
        pytest.param([0, 60], [0, 0], 66, False, False, id="never begun"),
        pytest.param([0, 2, 59, 60], [0, 0.1, 0.1, 0.2], 66, True, False, id="trying throughout"),
        pytest.param([0, 2, 4, 59, 60], [0, 0.2, 0, 0, 0.2], 60.5, False, False, id="trying again, live"),
    ],
)
def test_time_running_out(times_s, heights_m, end_s, moves_later, late):
    check, motion = EndCheck(), rising(times_s, heights_m)
    for time_s in np.arange(59, end_s, 0.2):
        palm_m = np.array([0, 0, 0.3 * (moves_later and time_s > 62)])
        check.observe(time_s, SimpleNamespace(arm_seen=True, palm_m=palm_m))
    reasons = check.blind_spots(motion, Attempt(BLOCK, 5, motion, 0, []), 0)
    assert [reason.code for reason in reasons] == [ReasonCode.STARTED_LATE] * late


@pytest.mark.parametrize("score", [2, 3])
@pytest.mark.parametrize(("travel_m", "unseen"), [(0.02, True), (0.4, False)])
def test_a_hand_must_be_seen_to_come_to_the_head(travel_m, unseen, score):
    motion = rising([0, 0.5, 1.5, 2.5], [0, 0, travel_m, travel_m])
    motion.target_gap_m, motion.target_sigma_m = travel_m - motion.palm_m[:, 2], 0.01
    reasons = began_at_target(Attempt(MOUTH, 5, motion, 0, []), score)
    assert [reason.code for reason in reasons] == [ReasonCode.START_NOT_SEEN] * unseen


@pytest.mark.parametrize(("last_m", "under_way"), [(0.12, True), (0.09, False)])
def test_a_later_try_is_over_once_the_hand_withdraws_although_it_rises_to_do_so(last_m, under_way):
    times_s = [0, 1, 2, 3, 4, 4.6, 5]
    motion = rising(times_s, [0, 0.04, 0, 0, 0.04, 0.04, 0.08])
    motion.depth_known = motion.object_known = 1
    motion.palm_m[:, 0] = np.interp(np.arange(len(motion)) / 30, times_s, [0, 0.2, 0, 0, 0.11, 0.12, last_m])
    assert still_going_forward(motion, BLOCK) is under_way
