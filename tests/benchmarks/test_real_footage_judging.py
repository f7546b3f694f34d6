"""The real-footage benchmark's own rules, on results that are made up here."""

from collections import Counter

import numpy as np
import pytest

from aratlive.v1 import assessment_pb2 as pb
from benchmarks.real_footage.case import LIFT_OFF, PUT_DOWN, Case, Expected, Group
from benchmarks.real_footage.catalogue import all_cases, whole_attempts
from benchmarks.real_footage.judging import judge, judge_error
from benchmarks.real_footage.sources import forward_then_reversed
from benchmarks.real_footage.summary import summarise
from tests.support import shared_file, shared_video, write_video

FROZEN = Expected((3,), deferral_is_right=True, must_name="fro", clean_score=3)
SHELVED = Expected((2, 3), questions_are_right=True)


def case_of(expected, group=Group.OBJECT_CLIPS, scene=""):
    return Case(group, "made-up", "block-5cm", "right", None, expected, scene)


def scored(score, **events_s):
    return pb.Assessment(status=pb.STATUS_REPORTED, task=pb.Estimate(score=score), **events_s)


def deferred(code=pb.REASON_UNCERTAIN, text="", if_yes=()):
    return pb.Assessment(
        status=pb.STATUS_DEFERRED,
        reasons=[pb.Explanation(code=code, text=text)],
        questions=[pb.Question(score_if_yes=score) for score in if_yes],
    )


@pytest.mark.parametrize(
    ("expected", "assessment", "verdict"),
    [
        (Expected((0,)), scored(0), "right"),
        (Expected((0,)), scored(1), "wrong"),
        (Expected((0,)), deferred(), "deferred"),
        (Expected(deferral_is_right=True), deferred(), "right"),
        (Expected(deferral_is_right=True), scored(0), "wrong"),
        (SHELVED, deferred(pb.REASON_NEEDS_ANSWER, if_yes=[3, 2]), "right"),
        (SHELVED, deferred(pb.REASON_NEEDS_ANSWER, if_yes=[3, 1]), "deferred"),
        (SHELVED, deferred(if_yes=[3]), "deferred"),
        (Expected((3,)), deferred(pb.REASON_NEEDS_ANSWER, if_yes=[3]), "deferred"),
        (FROZEN, scored(3), "right"),
        (FROZEN, deferred(text="Frozen picture."), "right"),
        (FROZEN, deferred(text="No hand."), "wrong"),
    ],
)
def test_verdicts(expected, assessment, verdict):
    assert judge(case_of(expected), assessment).verdict == verdict


def test_an_error_is_right_only_where_it_is_allowed():
    assert judge_error(case_of(Expected(error_is_right=True)), "Cut short.").verdict == "right"
    assert judge_error(case_of(Expected(deferral_is_right=True)), "Cut short.").verdict == "wrong"


def test_events_are_counted_by_scene():
    lifted = Expected((1,), events_s={LIFT_OFF: 2.0, PUT_DOWN: None})
    touched = Expected((0,), events_s={LIFT_OFF: None, PUT_DOWN: None})
    rows = [
        judge(case_of(lifted, scene="dexycb"), scored(1, lift_off_s=2.4)),
        judge(case_of(lifted, scene="dexycb"), scored(3, lift_off_s=2.6, put_down_s=3)),
        judge(case_of(lifted, scene="hudor"), deferred()),
        judge(case_of(touched, Group.WHOLE_ATTEMPTS, "hudor"), scored(1, lift_off_s=0)),
        judge(case_of(touched, Group.WHOLE_ATTEMPTS, "hudor"), deferred()),
    ]
    scenes = summarise(rows)["object_scenes"]
    assert {name: (str(count), str(scenes["held out"][name])) for name, count in scenes["tuned"].items()} == {
        "lift_offs_found": ("1/2", "0/1"),
        "put_downs_found": ("-", "-"),
        "lift_offs_invented": ("-", "1/2"),
        "put_downs_invented": ("1/2", "0/3"),
        "clips_wrong": ("1/2", "0/1"),
        "attempts_scored": ("-", "1/2"),
        "attempts_scored_wrongly": ("-", "1/1"),
    }


def test_a_whole_attempt_ends_as_it_began(tmp_path):
    video = write_video(tmp_path / "ramp.mp4", [np.full((48, 64, 3), 30 * n, np.uint8) for n in range(8)])
    frame_sets = forward_then_reversed(video, turn_s=0.1).frame_sets
    assert [frame_set.time_s for frame_set in frame_sets] == pytest.approx(np.arange(7) / 30)
    pictures = [frame_set.frames[0].jpeg for frame_set in frame_sets]
    assert [pictures.index(picture) for picture in pictures] == [0, 1, 2, 3, 2, 1, 0]


def test_the_footage_gives_38_whole_attempts_and_no_name_twice():
    shared_video("objects")
    shared_file("mishaps")
    assert Counter(case.expected.scores for case in whole_attempts()) == {(1,): 23, (0,): 15}
    names = [case.name for case in all_cases()]
    assert len(set(names)) == len(names)
