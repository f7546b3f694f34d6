"""Puts the measurements behind a score into a clinician's words."""

from collections.abc import Iterator

from aratlive.models.arat import rules
from aratlive.models.arrays import Floats, lengths
from aratlive.models.motion.record import RATE_HZ
from aratlive.models.scoring.attempts import Attempt
from aratlive.models.scoring.results import Measure, Question, Reason, ReasonCode

_POSSIBLE = 0.1


def measures(attempt: Attempt) -> Iterator[Measure]:
    trunk, achieved = attempt.trunk(attempt.active), attempt.progress.achieved
    if attempt.progress.finish_frame is not None:
        yield Measure("movement_time", attempt.time.value, attempt.time.sigma, "s")
    yield Measure("trunk_displacement", trunk.value, trunk.sigma, "m")
    if not attempt.item.has_object:
        head = attempt.head(attempt.active)
        yield Measure("head_displacement", head.value, head.sigma, "m")
        yield Measure("target_gap", achieved.value, achieved.sigma, "m")
    elif attempt.motion.object_seen.any():
        yield Measure("object_rise", achieved.value, achieved.sigma, "m")
    palm_m = attempt.motion[attempt.active].palm_m
    if len(palm_m) > 3:
        speed_m_s = float(lengths(palm_m[3:] - palm_m[:-3]).max()) * RATE_HZ / 3
        share = 0.08 if attempt.motion.depth_known.mean() > 0.8 else 0.25
        yield Measure("peak_hand_speed", speed_m_s, 0.03 + share * speed_m_s, "m/s")


def findings(attempt: Attempt, score: int) -> Iterator[Reason]:
    """Why the likeliest score is what it is."""
    item, achieved_cm = attempt.item, 100 * attempt.progress.achieved.value
    assert item.target is not None
    if score == 0 and item.has_object and attempt.segments:
        yield Reason(ReasonCode.OBJECT_NOT_LIFTED, "The hand moved, but the object was not lifted.")
    elif score == 0:
        yield Reason(ReasonCode.NO_MOVEMENT, "The tested hand did not start the task.")
    elif score == 1:
        text = (
            f"The object rose {achieved_cm:.0f} cm but was not left on the shelf."
            if item.has_object
            else f"The hand set out but did not come to rest at the {item.target.value}."
        )
        yield Reason(ReasonCode.TARGET_NOT_REACHED, text)
    elif attempt.progress.finish_frame is not None:
        time, trunk, head = attempt.time, attempt.trunk(attempt.active), attempt.head(attempt.active)
        doubt = 0.3 if score == 2 else 0.5
        if time.above(rules.TIME_FOR_3_S) > doubt:
            text = f"The task took {time.value:.1f} s; a 3 needs under {rules.TIME_FOR_3_S:g} s."
            yield Reason(ReasonCode.SLOW, text)
        else:
            yield Reason(ReasonCode.COMPLETED, f"The task was completed in {time.value:.1f} s.")
        if trunk.above(rules.TRUNK_TRAVEL_FOR_3_M) > doubt and trunk.sigma < 0.05:
            limit = f"a 3 needs under {100 * rules.TRUNK_TRAVEL_FOR_3_M:g} cm"
            yield Reason(ReasonCode.TRUNK_LEAN, f"The trunk moved {100 * trunk.value:.0f} cm; {limit}.")
        if not item.has_object and head.above(rules.HEAD_TRAVEL_FOR_3_M) > doubt:
            yield Reason(ReasonCode.HEAD_BENT, f"The head moved {100 * head.value:.0f} cm to meet the hand.")


def departures(attempt: Attempt) -> Iterator[Reason]:
    """What differs from the standard set-up without ruling out a score."""
    motion = attempt.motion
    if motion.standing.mean() > 0.4:
        yield Reason(ReasonCode.STANDING, "The patient appears to be standing; the protocol has them seated.")
    if motion.body_seen.any() and motion.depth_known.mean() < 0.5:
        yield Reason(
            ReasonCode.SINGLE_VIEW, "Measured from one view, so distances are estimates without depth."
        )


def questions(attempt: Attempt, probabilities: Floats) -> Iterator[Question]:
    """What the cameras did not establish, where the answer would change the score."""
    item, likeliest = attempt.item, int(probabilities.argmax())
    assert item.target is not None
    finished_score = 2 + int(probabilities[3] > probabilities[2])
    if min(probabilities[0], probabilities[1:].sum()) > _POSSIBLE:
        text = (
            "Was the object held and lifted?" if item.has_object else "Did the hand start towards the head?"
        )
        yield Question(text, 1 + int(probabilities[1:].argmax()), 0)
    without_depth = likeliest >= 2 and not item.has_object and attempt.motion.depth_known.mean() < 0.5
    if min(probabilities[1], probabilities[2:].sum()) > _POSSIBLE or without_depth:
        subject = "object reach" if item.has_object else "hand touch"
        yield Question(f"Did the {subject} the {item.target.value}?", finished_score, 1)
    if probabilities[3] > _POSSIBLE:
        if attempt.trunk(attempt.active).sigma > 0.03:
            yield Question("Did the back stay against the chair?", 3, 2)
        hand = "Was the grasp the right one" if item.has_object else "Did the palm make the touch"
        yield Question(f"{hand}, with a normal arm movement?", 3, 2)
