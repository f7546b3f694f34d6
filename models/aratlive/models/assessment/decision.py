"""Reports a score, or defers. A gate that fails sends the trial to review, and never changes its score."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from aratlive.models.arrays import Floats
from aratlive.models.assessment import explanation
from aratlive.models.assessment.results import Assessment, Estimate, Gate, PhaseScore
from aratlive.models.experts.panel import Verdict
from aratlive.models.experts.uncertainty.conformal import plausible
from aratlive.models.experts.vocabulary import C4, contradictions, is_coherent
from aratlive.models.protocol.elements import SUBSCALES
from aratlive.models.protocol.reasons import Reason, ReasonCode
from aratlive.models.protocol.topics import Topic
from aratlive.models.rules.attempts import Attempt
from aratlive.models.rules.belief import UNIFORM
from aratlive.models.rules.object_size import size_ratio
from aratlive.models.rules.observability import blind_spots
from aratlive.models.rules.questions import confirmations, open_questions
from aratlive.models.rules.trial_bounds import began_at_target
from aratlive.models.state.record import Motion

# A learned probability is that of one rater's score, and raters slip, so it is held to less than the rules'.
# A 3 needs more, since it rests on seeing no fault, and a skip rule multiplies it.
MIN_CONFIDENCE, _MIN_CONFIDENCE_BELOW_3, _MIN_CONFIDENCE_OF_RULES = 0.75, 0.7, 0.8
_PLAINLY_MEASURED, _MIN_CONFIDENCE_IF_PLAIN, _MIN_PHASE_CONFIDENCE = 0.9, 0.5, 0.55
_MIN_PROTOCOL_SUPPORT, _MIN_PHASE_SUPPORT = 0.6, 0.15

_ALWAYS_ASKED = (Topic.FINGER, Topic.OBJECT, Topic.TIME)  # no expert can see these

# Given the attempt and the score that it would get, the reasons for which that score lacks evidence.
EvidenceCheck = Callable[[Attempt, int], Iterable[Reason]]


def _support(by_rules: Floats, score: int, by_site: bool) -> float:
    """Experts that know only simulated patients may confirm the rules. A site's may differ by a point."""
    return float(by_rules[max(score - by_site, 0) : score + by_site + 1].sum())


def _least_confidence(score: int, by_rules: Floats) -> float:
    if score == 3:
        return MIN_CONFIDENCE
    return _MIN_CONFIDENCE_IF_PLAIN if by_rules[score] >= _PLAINLY_MEASURED else _MIN_CONFIDENCE_BELOW_3


def _answers_settle(if_yes: Floats, belief: Floats) -> bool:
    """A fault that makes a 2 is not asked about, so the experts must believe in it as well."""
    doubted = if_yes.argmax() == 2 and belief[2] < _MIN_CONFIDENCE_IF_PLAIN * belief[2:].sum()
    return bool(if_yes.max() >= _MIN_PROTOCOL_SUPPORT and not doubted)


def phase_estimate(probabilities: Floats, by_rules: Floats, by_site: bool) -> Estimate:
    score = int(probabilities.argmax())
    if _support(by_rules, score, by_site) < _MIN_PHASE_SUPPORT:
        return Estimate(None, (probabilities + by_rules) / 2)
    return Estimate(score if probabilities[score] >= _MIN_PHASE_CONFIDENCE else None, probabilities)


def decide(
    trial: Motion,
    attempt: Attempt,
    verdict: Verdict,
    phases: list[PhaseScore],
    faults: list[Reason],
    missing_evidence: EvidenceCheck | None = None,
) -> Assessment:
    """`faults` are reasons, from outside the movement itself, for which no score can stand."""
    probabilities, by_rules = verdict.final.task[0], verdict.rules.task[0]
    score, subscale = int(probabilities.argmax()), SUBSCALES.index(attempt.item.subscale)
    questions, if_yes = open_questions(attempt, probabilities)
    if verdict.by_site:  # its raters saw what the cameras cannot, so its models may only guess at that
        questions = [replace(q, score_if_yes=min(q.score_if_yes, max(score, 2))) for q in questions]
        questions = [q for q in questions if q.score_if_no < q.score_if_yes]
    hidden = attempt.progress.hidden or attempt.item.object_is_unseeable
    unanswered = any(hidden or verdict.by_site or q.topic in _ALWAYS_ASKED for q in questions)
    # The experts read the same track, so they cannot settle whether it shows a lift or a push.
    unanswered |= attempt.item.has_object and any(q.topic is Topic.BEGUN for q in questions)
    least = _least_confidence(score, by_rules) if verdict.learned else _MIN_CONFIDENCE_OF_RULES
    supported = _support(by_rules, score, verdict.by_site) >= _MIN_PROTOCOL_SUPPORT and not unanswered
    conflicts = list(contradictions(subscale, replace(verdict.fused, task=verdict.final.task)))
    coherent = is_coherent(C4.of(subscale, verdict.final), verdict.composition.vocabulary)
    gates = [
        Gate("observability", True),
        Gate("confidence", bool(probabilities[score] >= least)),
        Gate("protocol", supported),
        Gate("compatibility", not conflicts),
        Gate("coherence", coherent, advisory=not verdict.by_site),
    ]
    reported = all(gate.passed or gate.advisory for gate in gates)
    notes = list(explanation.departures(attempt))
    proposed = score if reported else int(if_yes.argmax())
    unseen = [*faults, *(missing_evidence(attempt, proposed) if missing_evidence else ())]
    unseen += list(blind_spots(trial, attempt, proposed)) or began_at_target(attempt, proposed)
    if unseen:
        nothing = Estimate(None, UNIFORM)
        spans = [replace(phase, estimate=nothing) for phase in phases if phase.occurrence]
        return Assessment(nothing, spans, unseen + notes, [], [Gate("observability", False)])

    notes += explanation.left_out(verdict.opinions)
    scores = set(np.flatnonzero(plausible(probabilities, verdict.composition.conformal_threshold)).tolist())
    if reported:
        reasons = list(explanation.findings(attempt, score, by_rules))
        still_open = [question for question in questions if question.score_if_yes == score]
        questions = list({q.topic: q for q in [*still_open, *confirmations(attempt, score)]}.values())
    else:
        reasons = list(_doubts(attempt, probabilities, by_rules, gates, conflicts))
        if questions and _answers_settle(if_yes, probabilities):
            needs = Reason(ReasonCode.NEEDS_ANSWER, "The score is the lowest that the answers below give.")
            reasons = [reason for reason in reasons if reason.code in _NOT_SEEN] + [needs]
            scores |= {min(question.score_if_yes for question in questions)}
        if not supported:
            scores |= {int(by_rules.argmax())}
        if probabilities[2:].sum() >= MIN_CONFIDENCE:
            reasons += explanation.findings(attempt, 2)
        phases = [p for p in phases if p.occurrence or p.estimate.probabilities[0] >= MIN_CONFIDENCE]
    return Assessment(
        Estimate(score if reported else None, probabilities),
        phases,
        reasons + notes,
        questions,
        gates,
        sorted(scores),
        verdict.opinions,
        verdict.reliance,
        verdict.corrected,
    )


_NOT_SEEN = (ReasonCode.OBJECT_NOT_SEEN, ReasonCode.HAND_NOT_SEEN, ReasonCode.WRONG_OBJECT)


def _doubts(
    attempt: Attempt, probabilities: Floats, by_rules: Floats, gates: list[Gate], conflicts: list[str]
) -> Iterator[Reason]:
    failed = {gate.name for gate in gates if not (gate.passed or gate.advisory)}
    if ratio := size_ratio(attempt.item, attempt.motion):
        text = f"The thing that was moved is {ratio:.1f} times the size of this item's own object."
        yield Reason(ReasonCode.WRONG_OBJECT, text)
    if attempt.progress.hidden:
        yield explanation.what_was_hidden(attempt)
    if (
        "protocol" in failed
        and by_rules.max() >= MIN_CONFIDENCE
        and by_rules.argmax() != probabilities.argmax()
    ):
        text = f"The rules give {by_rules.argmax()} but the learned models do not agree."
        yield Reason(ReasonCode.EXPERTS_DISAGREE, text)
    elif failed & {"confidence", "protocol"}:
        low, high = sorted((probabilities if "confidence" in failed else by_rules).argsort()[-2:])
        yield Reason(ReasonCode.UNCERTAIN, f"The evidence does not separate {low} from {high}.")
    elif "coherence" in failed:
        text = (
            "This pattern of phase scores did not recur among the patients that this site's models "
            "learned from."
        )
        yield Reason(ReasonCode.UNFAMILIAR_PATTERN, text)
    yield from (Reason(ReasonCode.INCOMPATIBLE, conflict) for conflict in conflicts)
