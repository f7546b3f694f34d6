"""A case's result beside its labels."""

from dataclasses import dataclass, field
from enum import StrEnum

from aratlive.v1 import assessment_pb2 as pb
from benchmarks.real_footage.case import LIFT_OFF, PUT_DOWN, Case, Expected, Group

EVENT_TOLERANCE_S = 0.5
_ROUNDING_S = 1e-6


class Verdict(StrEnum):
    RIGHT = "right"
    DEFERRED = "deferred"
    WRONG = "wrong"


class EventVerdict(StrEnum):
    FOUND = "found"
    MISTIMED = "mistimed"
    MISSED = "missed"
    INVENTED = "invented"
    RIGHTLY_ABSENT = "rightly absent"


@dataclass(frozen=True)
class Event:
    seen_s: float | None
    label_s: float | None
    verdict: EventVerdict | None  # None where the event has no label


@dataclass(frozen=True)
class Row:
    case: str
    group: Group
    scene: str
    status: str  # "reported", "deferred" or "error"
    verdict: Verdict
    note: str  # whatever the status and the score do not explain
    events: dict[str, Event]
    score: int | None = None
    reasons: list[str] = field(default_factory=list)
    questions: list[str] = field(default_factory=list)
    object_tilt_deg: float | None = None


def judge(case: Case, assessment: pb.Assessment) -> Row:
    score = assessment.task.score if assessment.task.HasField("score") else None
    verdict, note = _verdict(case.expected, assessment, score)
    whole_attempt = {m.name: round(m.value, 1) for m in assessment.measures if not m.HasField("phase")}
    return Row(
        case=case.name,
        group=case.group,
        scene=case.scene,
        status=pb.Status.Name(assessment.status).removeprefix("STATUS_").lower(),
        verdict=verdict,
        note=note,
        events=_events(case.expected, assessment),
        score=score,
        reasons=[pb.Reason.Name(reason.code).removeprefix("REASON_") for reason in assessment.reasons],
        questions=[pb.Topic.Name(question.topic).removeprefix("TOPIC_") for question in assessment.questions],
        object_tilt_deg=whole_attempt.get("object_tilt"),
    )


def judge_error(case: Case, message: str) -> Row:
    is_right = case.expected.error_is_right and _is_named(case.expected, message)
    return Row(
        case=case.name,
        group=case.group,
        scene=case.scene,
        status="error",
        verdict=Verdict.RIGHT if is_right else Verdict.WRONG,
        note=message,
        events=_events(case.expected, pb.Assessment()),
    )


def _verdict(expected: Expected, assessment: pb.Assessment, score: int | None) -> tuple[Verdict, str]:
    if score is not None:
        if score not in expected.scores:
            return Verdict.WRONG, ""
        if score == expected.clean_score:
            return Verdict.RIGHT, ""
    elif expected.questions_are_right and _score_if_all_yes(assessment) in expected.scores:
        return Verdict.RIGHT, "once its questions are answered yes"
    elif not expected.deferral_is_right:
        return Verdict.DEFERRED, ""
    texts = [reason.text for reason in assessment.reasons] + [q.text for q in assessment.questions]
    if not _is_named(expected, "\n".join(texts)):
        return Verdict.WRONG, f"does not name {expected.must_name!r}"
    return Verdict.RIGHT, ""


def _is_named(expected: Expected, text: str) -> bool:
    return expected.must_name.casefold() in text.casefold()


def _score_if_all_yes(assessment: pb.Assessment) -> int | None:
    """None unless answers are all that the trial waits for."""
    if not any(reason.code == pb.REASON_NEEDS_ANSWER for reason in assessment.reasons):
        return None
    return min((question.score_if_yes for question in assessment.questions), default=None)


def _events(expected: Expected, assessment: pb.Assessment) -> dict[str, Event]:
    all_seen_s = {
        LIFT_OFF: assessment.lift_off_s if assessment.HasField("lift_off_s") else None,
        PUT_DOWN: assessment.put_down_s if assessment.HasField("put_down_s") else None,
    }
    events = {}
    for name, seen_s in all_seen_s.items():
        label_s = expected.events_s.get(name)
        verdict = _event_verdict(seen_s, label_s) if name in expected.events_s else None
        events[name] = Event(_rounded_s(seen_s), _rounded_s(label_s), verdict)
    return events


def _event_verdict(seen_s: float | None, label_s: float | None) -> EventVerdict:
    if label_s is None:
        return EventVerdict.RIGHTLY_ABSENT if seen_s is None else EventVerdict.INVENTED
    if seen_s is None:
        return EventVerdict.MISSED
    if abs(seen_s - label_s) <= EVENT_TOLERANCE_S + _ROUNDING_S:
        return EventVerdict.FOUND
    return EventVerdict.MISTIMED


def _rounded_s(time_s: float | None) -> float | None:
    return None if time_s is None else round(time_s, 2)
