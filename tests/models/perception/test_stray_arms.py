"""Which views' arms are believed, and which hands, when the views disagree."""

from types import SimpleNamespace

import numpy as np
import pytest

from aratlive.models.perception.hand_trail import HandTrail
from aratlive.models.perception.landmarks import Body, Hand
from aratlive.models.perception.stray_arms import stray_arms
from aratlive.models.perception.trial_setup import TrialSetup
from aratlive.models.protocol.items import find_item
from aratlive.models.protocol.vocabulary import Side
from tests.support import camera_at

CAMERAS = tuple(camera_at(place_m) for place_m in ([0.2, 1.8, 0.2], [0.3, -1.6, 0.3], [0.4, 0, 1.9]))
SETUP = TrialSetup(find_item("hand-on-head"), Side.RIGHT, CAMERAS)
ON_HEAD_M, IN_LAP_M, AT_SHOULDER_M = np.array([[0, 0, 0.4], [0.3, 0.1, -0.3], [-0.25, -0.2, 0.1]])


def body_with_wrist_at(view, wrist_m):
    return Body(CAMERAS[view].project(np.tile(wrist_m, (33, 1))), np.ones(33), np.zeros((33, 3)))


def hand_at(view, place_m):
    return Hand(CAMERAS[view].project(np.tile(place_m, (21, 1))), np.zeros((21, 3)))


@pytest.mark.parametrize(
    ("drawn_m", "hand_views", "strays"),
    [
        pytest.param([ON_HEAD_M] * 3, [2], set(), id="all agree"),
        pytest.param([IN_LAP_M, ON_HEAD_M, ON_HEAD_M], [2], {0}, id="the far side draws the resting arm"),
        pytest.param([IN_LAP_M, AT_SHOULDER_M, ON_HEAD_M], [2], {0, 1}, id="two err in different ways"),
        pytest.param([IN_LAP_M, IN_LAP_M, ON_HEAD_M], [2], set(), id="two agree on another place"),
        pytest.param([IN_LAP_M, AT_SHOULDER_M], [2], set(), id="nothing bears out the hand"),
        pytest.param([IN_LAP_M, AT_SHOULDER_M], [0, 2], {0, 1}, id="a second view of the hand does"),
    ],
)
def test_a_followed_hand_overrules_the_arms_unless_they_agree(drawn_m, hand_views, strays):
    bodies = {view: body_with_wrist_at(view, wrist_m) for view, wrist_m in enumerate(drawn_m)}
    hands = {view: hand_at(view, ON_HEAD_M) for view in hand_views}
    assert stray_arms(SETUP, bodies, hands, ON_HEAD_M) == strays


@pytest.mark.parametrize(
    ("speed_m_s", "step_m", "later_s", "could_be"),
    [(0, 0.03, 1 / 30, True), (0, 0.12, 1 / 30, False), (3, 0.12, 1 / 30, True), (0, 0.4, 0.5, True)],
    ids=["a stir", "a leap to the other hand", "a fast hand", "found again later"],
)
def test_a_view_may_not_leap_further_than_the_hand_could_go(speed_m_s, step_m, later_s, could_be):
    trail, up = HandTrail(), np.array([0, 0, 1.0])
    for time_s in np.arange(-5, 1) / 30:
        trail.note(time_s, SimpleNamespace(hands={0: None}, depth_known=True, palm_m=speed_m_s * time_s * up))
    assert trail.could_be(later_s, CAMERAS[0], hand_at(0, step_m * up)) is could_be
