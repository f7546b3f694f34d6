"""Real people, none of them a patient or performing an ARAT."""

import pytest

from aratlive.edge_client.sources.recording import Recording
from aratlive.v1 import assessment_pb2 as pb
from tests.support import reason_codes, score_of, shared_video


def assess(client, video, item):
    return list(client.assess(Recording(shared_video(video)), item, "right"))[-1].assessment


@pytest.mark.parametrize(
    "video", ["hand-to-face-upper-body/eat.mkv", "hand-to-face-portrait/finger_to_lips.avi"]
)
def test_a_hand_that_reaches_the_mouth(client, video):
    assessment = assess(client, video, "hand-to-mouth")
    assert score_of(assessment.task) in (2, 3)
    assert "STANDING" in reason_codes(assessment)


@pytest.mark.parametrize(
    ("video", "item"),
    [
        ("hand-to-face-upper-body/yes.mkv", "hand-to-mouth"),
        ("hand-to-face-upper-body/hungry.mkv", "hand-to-mouth"),
        ("hand-to-face-upper-body/brother.mkv", "hand-to-mouth"),
        ("hand-to-face-portrait/both_hands_to_eyes.avi", "hand-to-mouth"),
        ("hand-to-face-upper-body/learn.mkv", "hand-on-head"),
        ("hand-to-face-upper-body/eat.mkv", "hand-behind-head"),
    ],
)
def test_a_near_miss_is_never_complete(client, video, item):
    assert score_of(assess(client, video, item).task) in (1, None)


def test_a_cup_lifted_but_never_put_down(client):
    assessment = assess(client, "corsmal-seated-cup-NONCOMMERCIAL/c1.mp4", "block-7.5cm")
    assert score_of(assessment.task) in (1, None)
    assert [phase.phase for phase in assessment.phases if phase.occurrence] == [
        pb.PHASE_IP,
        pb.PHASE_T,
        pb.PHASE_MTR,
    ]


@pytest.mark.parametrize(
    ("video", "item"),
    [
        ("no-task/two_people_idle.gif", "hand-to-mouth"),
        ("no-task/two_people_idle.gif", "block-5cm"),
        ("no-task/empty_room_and_visitors.mp4", "block-5cm"),
    ],
)
def test_no_task_is_deferred(client, video, item):
    assessment = assess(client, video, item)
    assert (assessment.status, score_of(assessment.task)) == (pb.STATUS_DEFERRED, None)
