"""Puts the measurements behind a score into a clinician's words."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from aratlive.models.arrays import Floats
from aratlive.models.experts.panel import Opinion
from aratlive.models.protocol.reasons import Reason, ReasonCode
from aratlive.models.rules.attempts import Attempt
from aratlive.models.rules.faults import task_findings, task_time
from aratlive.models.rules.progress import lasting
from aratlive.models.state.object_modes import ObjectMode, object_modes
from aratlive.models.state.record import frames


def findings(attempt: Attempt, score: int, by_rules: Floats | None = None) -> Iterator[Reason]:
    """Why the likeliest score is what it is."""
    item, place = attempt.item, attempt.item.goal.place
    if by_rules is not None and by_rules.argmax() != score:
        text = (
            f"This site's raters score such a movement {score}, although the rules give {by_rules.argmax()}."
        )
        yield Reason(ReasonCode.SITE_STANDARD, text)
        score = int(by_rules.argmax())
    if score == 0 and item.has_object and attempt.segments:
        text = f"The hand moved, but the {item.noun} was not lifted."
        if ObjectMode.PUSHED in object_modes(attempt.motion):
            text = f"The {item.noun} was pushed, but not lifted."
        yield Reason(ReasonCode.OBJECT_NOT_LIFTED, text)
    elif score == 0:
        yield Reason(ReasonCode.NO_MOVEMENT, "The tested hand did not start the task.")
    elif score == 1:
        text = f"The {item.noun} was lifted but did not reach the {place}."
        if item.goal.rise_m is not None:
            rise_cm = 100 * attempt.progress.achieved.value
            text = f"The {item.noun} rose {rise_cm:.0f} cm but was not left on the {place}."
        elif not item.has_object:
            text = f"The hand set out but did not come to rest at the {place}."
        yield Reason(ReasonCode.TARGET_NOT_REACHED, text)
    elif attempt.finish_frame is None:
        if item.has_object:
            yield Reason(ReasonCode.FUMBLED_RELEASE, f"The {item.noun} was not seen to be let go.")
    else:
        faults = [fault for fault in task_findings(attempt) if fault.text]
        likely = [fault for fault in faults if fault.probability > 0.5]
        if score == 2 and not likely:
            likely = [
                replace(f, text=f"{f.text} That is borderline.") for f in faults if f.probability > 0.25
            ]
        if not any(fault.code is ReasonCode.SLOW for fault in likely):
            yield Reason(ReasonCode.COMPLETED, f"The task was completed in {task_time(attempt).value:.1f} s.")
        yield from (Reason(fault.code, fault.text) for fault in likely)


def what_was_hidden(attempt: Attempt) -> Reason:
    item = attempt.item
    if item.has_object:
        return Reason(ReasonCode.OBJECT_NOT_SEEN, f"The {item.noun} could not be seen when it mattered.")
    if lasting(attempt.motion[attempt.active].hand_seen == 0, frames(0.2)).any():
        return Reason(ReasonCode.HAND_NOT_SEEN, "The fingers could not be seen when it mattered.")
    return Reason(
        ReasonCode.UNCERTAIN, f"The views do not show how near the hand came to the {item.goal.place}."
    )


def departures(attempt: Attempt) -> Iterator[Reason]:
    """What differs from the standard set-up without ruling out a score."""
    motion = attempt.motion
    if attempt.is_standing:
        yield Reason(ReasonCode.STANDING, "The patient appears to be standing; the protocol has them seated.")
    if motion.arm_seen.any() and motion.depth_known.mean() < 0.5:
        yield Reason(
            ReasonCode.SINGLE_VIEW, "Measured from one view, so distances are estimates without depth."
        )


def left_out(opinions: Sequence[Opinion]) -> Iterator[Reason]:
    if experts := [opinion.expert for opinion in opinions if opinion.unfamiliar_sources]:
        sources = sorted({source for opinion in opinions for source in opinion.unfamiliar_sources})
        text = f"Left out, because the input ({', '.join(sources)}) is unlike their training data: "
        yield Reason(ReasonCode.EXPERTS_LEFT_OUT, f"{text}{', '.join(experts)}.")
