"""What the run page says and offers at each moment."""

import math
from dataclasses import dataclass, field
from typing import Any, Literal

from aratlive.edge_client.messages import was_observable
from aratlive.edge_client.visit.actions import offered_skip
from aratlive.edge_client.visit.state import Attempt, VisitState
from aratlive.models.protocol.items import ITEMS, find_item
from aratlive.models.protocol.visit import Entry, Kind, Place, allowed_skip, entry_words, sheet_totals
from aratlive.models.protocol.vocabulary import Side
from aratlive.v1 import assessment_pb2 as pb

_REMEDIES = {
    pb.REASON_HAND_NOT_SEEN: "Keep the hand in view, and stand clear of it.",
    pb.REASON_OBJECT_NOT_SEEN: "Keep the object in view from the start.",
    pb.REASON_START_NOT_SEEN: "Start first, and then ask the patient to move.",
    pb.REASON_WRONG_OBJECT: "Check that the object is this item's.",
}
# Of interest in review, but not with a patient waiting.
_QUIET = (pb.REASON_EXPERTS_LEFT_OUT, pb.REASON_NEEDS_ANSWER)


@dataclass(frozen=True)
class Offer:
    """A button, and the action that the page sends back for it."""

    label: str
    action: dict[str, Any]


@dataclass
class Stage:
    status: str
    tone: Literal["", "good", "warn", "busy"]
    main: Offer | None = None
    other: Offer | None = None
    findings: list[str] = field(default_factory=list)
    heading: str = ""
    set_up: str = ""
    item: str | None = None  # that the digits would score


@dataclass(frozen=True)
class Room:
    """What is true of the room just now, and is not kept."""

    camera_problem: str = ""
    recorded_s: float = 0.0
    scoring: str = ""  # the trial whose result is expected any moment


_REDO = Offer("Redo", {"name": "start"})
_NEXT = Offer("Next item", {"name": "next"})
_FINISH = Offer("Finish and sign", {"name": "finish"})


def total_words(low: int, high: int) -> str:
    return str(low) if low == high else f"{low} to {high}"


def _give(label: str, score: int) -> Offer:
    return Offer(label, {"name": "give", "score": score})


def _other_arm(side: Side) -> Offer:
    return Offer(f"Test the {side.value} arm", {"name": "open", "side": side.value})


def _result_stage(result: pb.Assessment) -> Stage:
    findings = [
        reason.text if result.questions else f"{reason.text} {_REMEDIES.get(reason.code, '')}".strip()
        for reason in result.reasons
        if reason.code not in _QUIET
    ]
    asked = [f"{question.text} If not, press {question.score_if_no}." for question in result.questions]
    if result.task.HasField("score"):
        score = result.task.score
        percent = min(math.floor(100 * max(result.task.probabilities)), 99)  # it never claims certainty
        confirm = _give(f"Confirm {score}", score)
        return Stage(f"Score {score} · {percent}% sure", "good", confirm, _REDO, findings + asked)
    if any(reason.code == pb.REASON_NEEDS_ANSWER for reason in result.reasons):
        score = min(question.score_if_yes for question in result.questions)
        yes = _give(f"Yes{' to all' if len(asked) > 1 else ''}: confirm {score}", score)
        return Stage("? Only you can tell", "warn", yes, _REDO, findings + asked)
    if not was_observable(result):
        return Stage("✕ Could not see", "warn", _REDO, None, findings)
    plausible = " or ".join(map(str, result.plausible_scores))
    findings.append("Give the score yourself, or redo.")
    return Stage(f"? Not sure: {plausible}", "warn", _REDO, None, findings)


def _entered_stage(entry: Entry, attempt: Attempt | None) -> Stage:
    """The pedal never replaces an entry. Only a digit, or a new attempt, does."""
    status = "Not tested" if entry.kind is Kind.NOT_TESTED else f"✓ Given {entry_words(entry)}"
    findings = []
    if attempt and attempt.assessment.task.HasField("score"):
        findings.append(f"The machine proposed {attempt.assessment.task.score}.")
    findings.append("A digit changes it, and Delete clears it.")
    return Stage(status, "good", _NEXT, _REDO if attempt else Offer("Record", _REDO.action), findings)


def _item_stage(state: VisitState, place: Place, room: Room) -> Stage:
    entry, attempt = state.sheet.get(place), state.standing_attempt(place)
    if attempt and attempt.status == "capturing":
        end, cancel = Offer("End the attempt", {"name": "end"}), Offer("Cancel", {"name": "cancel"})
        return Stage(f"● Recording {math.floor(room.recorded_s)} s", "busy", end, cancel)
    if entry and (attempt is None or attempt.is_answered):
        return _entered_stage(entry, attempt)
    if attempt is None:
        start = Offer("Start", _REDO.action)
        if room.camera_problem:
            return Stage("○ Not ready", "warn", start, None, [room.camera_problem])
        return Stage("✓ Ready", "good", start)
    if attempt.status == "scored":
        stage = _result_stage(attempt.assessment)
    elif attempt.trial_id == room.scoring:
        stage = Stage("Scoring…", "")
    else:
        findings = [attempt.problem or "The server is away or behind.", "Go on, or give the score yourself."]
        is_other_arms_turn = not state.can_go_on(place.side) and state.can_go_on(place.side.other)
        onwards = _other_arm(place.side.other) if is_other_arms_turn else _NEXT
        stage = Stage("Saved, to be scored later", "warn", onwards, _REDO, findings)
    if entry:
        stage.findings.append(f"A score now replaces this item's entry: {entry_words(entry)}.")
    return stage


def _about_the_last_attempt(attempts: list[Attempt]) -> list[str]:
    if not attempts or attempts[-1].stands or attempts[-1].is_answered:
        return []
    if attempts[-1].is_cancelled:
        words = "The last attempt was cancelled."
    elif attempts[-1].status == "failed":
        words = f"The last attempt could not be scored. {attempts[-1].problem}"
    else:
        words = "The last attempt was cut off."
    return [f"{words} This is the one before." if any(one.stands for one in attempts) else words]


def _skip_stage(state: VisitState, subscale: str) -> Stage:
    skip = allowed_skip(state.sheet, state.side, subscale)
    assert skip is not None
    count = len(skip.items)
    return Stage(
        f"Skip {count} {'items' if count > 1 else 'item'}?",
        "good",
        Offer(f"Skip, with {skip.score}s", {"name": "skip", "subscale": subscale}),
        Offer("Test them all", {"name": "decline"}),
        [
            f"Lyle's rule gives the rest of {subscale} a {skip.score} each: {skip.score * count} points. "
            "It can be undone."
        ],
        heading=f"{subscale.title()} subscale",
    )


def _arm_done_stage(state: VisitState) -> Stage:
    sheet, other = state.sheet, state.side.other
    if state.next_item():  # an entry has been cleared elsewhere
        return Stage("An item is open again", "warn", _NEXT, heading=f"The {state.side.value} arm")
    total = total_words(*sheet_totals(sheet)[state.side]["total"])
    stage = Stage(f"✓ Total {total} of 57", "good", _FINISH, heading=f"The {state.side.value} arm is done")
    if any(Place(other, item.name) not in sheet for item in ITEMS):
        stage.main = _other_arm(other)
        stage.other = _FINISH
    return stage


def stage_of(state: VisitState, room: Room) -> Stage:
    if subscale := offered_skip(state):
        return _skip_stage(state, subscale)
    if state.place is None:
        return _arm_done_stage(state)
    stage, item = _item_stage(state, state.place, room), find_item(state.place.item)
    stage.findings[:0] = _about_the_last_attempt(state.attempts_at(state.place))
    stage.item, stage.heading = item.name, item.title
    stage.set_up = f"{state.side.value.title()} arm. {item.set_up}"
    return stage
