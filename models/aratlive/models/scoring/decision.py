"""Reports a score, or defers."""

from dataclasses import replace

from aratlive.models.arrays import Floats
from aratlive.models.motion.record import Motion
from aratlive.models.scoring import explanation
from aratlive.models.scoring.attempts import Attempt
from aratlive.models.scoring.belief import UNIFORM
from aratlive.models.scoring.experts import PROTOCOL, Verdict
from aratlive.models.scoring.observability import blind_spots
from aratlive.models.scoring.questions import confirmations, open_questions
from aratlive.models.scoring.results import Assessment, Estimate, Gate, PhaseScore, Reason, ReasonCode

MIN_CONFIDENCE = 0.8
# The learned experts know only simulated patients, so they may confirm the rules but not overrule them.
_MIN_PROTOCOL_SUPPORT, _MIN_PHASE_SUPPORT = 0.7, 0.15


def phase_estimate(probabilities: Floats, by_rules: Floats) -> Estimate:
    if by_rules[probabilities.argmax()] < _MIN_PHASE_SUPPORT:
        probabilities = by_rules
    return Estimate(int(probabilities.argmax()) if probabilities.max() >= 0.5 else None, probabilities)


def decide(
    trial: Motion, attempt: Attempt, verdict: Verdict, phases: list[PhaseScore], faults: list[Reason]
) -> Assessment:
    """`faults` are reasons, from outside the movement itself, for which no score can stand."""
    probabilities, by_rules = verdict.probabilities, verdict.opinions[PROTOCOL]
    score = int(probabilities.argmax())
    confident, supported = probabilities[score] >= MIN_CONFIDENCE, by_rules[score] >= _MIN_PROTOCOL_SUPPORT
    questions, if_yes = open_questions(attempt)
    supported &= not (questions and attempt.progress.hidden)
    reported = confident and supported
    notes = list(explanation.departures(attempt))
    if unseen := faults + list(blind_spots(trial, attempt, score if reported else int(if_yes.argmax()))):
        nothing = Estimate(None, UNIFORM)
        spans = [replace(phase, estimate=nothing) for phase in phases if phase.occurrence]
        return Assessment(nothing, spans, unseen + notes, [], [Gate("observability", False)], {})

    gates = [
        Gate("observability", True),
        Gate("confidence", bool(confident)),
        Gate("protocol", bool(supported)),
    ]
    if reported:
        reasons, questions = list(explanation.findings(attempt, score)), list(confirmations(attempt, score))
        return Assessment(
            Estimate(score, probabilities), phases, reasons + notes, questions, gates, verdict.opinions
        )

    probabilities = probabilities if supported else by_rules
    reasons = []
    if attempt.progress.hidden:
        code = ReasonCode.OBJECT_NOT_SEEN if attempt.item.has_object else ReasonCode.HAND_NOT_SEEN
        reasons.append(
            Reason(code, f"The {attempt.item.object_kind or 'hand'} could not be seen when it mattered.")
        )
    if questions and if_yes.max() >= _MIN_PROTOCOL_SUPPORT:
        reasons.append(
            Reason(ReasonCode.NEEDS_ANSWER, "The score is the lowest that the answers below give.")
        )
    elif by_rules.max() >= MIN_CONFIDENCE and score != by_rules.argmax():
        text = f"The rules give {by_rules.argmax()} but the learned models do not agree."
        reasons.append(Reason(ReasonCode.EXPERTS_DISAGREE, text))
    else:
        low, high = sorted(probabilities.argsort()[-2:])
        reasons.append(Reason(ReasonCode.UNCERTAIN, f"The evidence does not separate {low} from {high}."))
    if probabilities[2:].sum() >= MIN_CONFIDENCE:
        reasons += explanation.findings(attempt, 2)
    phases = [
        phase for phase in phases if phase.occurrence or phase.estimate.probabilities[0] >= MIN_CONFIDENCE
    ]
    return Assessment(
        Estimate(None, probabilities), phases, reasons + notes, questions, gates, verdict.opinions
    )
