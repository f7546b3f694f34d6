"""Reports a score, or defers."""

from aratlive.models.arrays import Floats
from aratlive.models.motion.record import Motion
from aratlive.models.scoring import explanation
from aratlive.models.scoring.attempts import Attempt
from aratlive.models.scoring.belief import UNIFORM
from aratlive.models.scoring.experts import PROTOCOL, Verdict
from aratlive.models.scoring.observability import blind_spots
from aratlive.models.scoring.results import Assessment, Estimate, Gate, PhaseScore, Reason, ReasonCode

MIN_CONFIDENCE = 0.8
# The learned experts know only simulated patients, so they may confirm the rules but not overrule them.
_MIN_PROTOCOL_SUPPORT, _MIN_PHASE_SUPPORT = 0.7, 0.25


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
    unseen = faults + list(blind_spots(trial, attempt, int(by_rules.argmax())))
    notes = list(explanation.departures(attempt))
    if unseen:
        nothing = Estimate(None, UNIFORM)
        spans = [
            PhaseScore(p.phase, p.occurrence, p.revision, p.start_s, p.end_s, nothing)
            for p in phases
            if p.occurrence
        ]
        return Assessment(nothing, spans, unseen + notes, [], [], [Gate("observability", False)], {})

    confident, supported = probabilities[score] >= MIN_CONFIDENCE, by_rules[score] >= _MIN_PROTOCOL_SUPPORT
    doubts = []
    if not supported and by_rules.max() >= MIN_CONFIDENCE:
        text = f"The rules give {by_rules.argmax()} but the learned models do not agree."
        doubts.append(Reason(ReasonCode.EXPERTS_DISAGREE, text))
    elif not (confident and supported):
        probabilities = probabilities if supported else by_rules
        low, high = sorted(probabilities.argsort()[-2:])
        doubts.append(Reason(ReasonCode.UNCERTAIN, f"The evidence does not separate {low} from {high}."))
    if doubts and attempt.progress.hidden:
        code = ReasonCode.OBJECT_NOT_SEEN if attempt.item.has_object else ReasonCode.HAND_NOT_SEEN
        subject = "object" if attempt.item.has_object else "hand"
        doubts.insert(0, Reason(code, f"The {subject} was out of sight when it mattered."))
    settled = not doubts or probabilities[2:].sum() >= MIN_CONFIDENCE
    found = list(explanation.findings(attempt, 2 if doubts else score)) if settled else []
    return Assessment(
        task=Estimate(None if doubts else score, probabilities),
        phases=[phase for phase in phases if phase.occurrence or not doubts],
        reasons=doubts + found + notes,
        measures=list(explanation.measures(attempt)),
        questions=list(explanation.questions(attempt, probabilities if doubts else by_rules.round())),
        gates=[
            Gate("observability", True),
            Gate("confidence", bool(confident)),
            Gate("protocol", bool(supported)),
        ],
        opinions=verdict.opinions,
    )
