"""Reports a score, or defers. A gate that fails sends the trial to review, and never changes its score."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from aratlive.models.arrays import Floats
from aratlive.models.assessment import explanation
from aratlive.models.assessment.results import OBSERVABILITY, Assessment, Estimate, Gate, PhaseScore
from aratlive.models.experts.panel import PhaseVerdict, Verdict
from aratlive.models.experts.uncertainty.conformal import plausible
from aratlive.models.experts.uncertainty.deferral import Confidences, Deferral
from aratlive.models.experts.vocabulary import C4, contradictions, is_coherent
from aratlive.models.protocol.reasons import Reason, ReasonCode
from aratlive.models.protocol.vocabulary import SUBSCALES
from aratlive.models.rules.attempts import Attempt
from aratlive.models.rules.belief import UNIFORM
from aratlive.models.rules.object_size import size_ratio
from aratlive.models.rules.observability import blind_spots
from aratlive.models.rules.questions import confirmations, needs_a_clinician, open_questions
from aratlive.models.rules.trial_bounds import began_at_target
from aratlive.models.state.record import Motion

_LIKELY = 0.6

# Given the attempt and the score that it would get, the reasons for which that score lacks evidence.
EvidenceCheck = Callable[[Attempt, int], Iterable[Reason]]


def _overrules(score: int, by_rules: Floats, by_site: bool, confidences: Confidences) -> bool:
    """Experts that know only simulated patients decide what the rules leave open, but may not contradict a
    score that the rules would report alone. A site's may differ from it by a point."""
    points_apart = abs(int(by_rules.argmax()) - score)
    return bool(by_rules.max() >= confidences.by_rules and points_apart > (1 if by_site else 0))


def _answers_settle(if_yes: Floats, belief: Floats) -> bool:
    """A fault that makes a 2 is not asked about, so the experts must believe in it as well."""
    doubted = if_yes.argmax() == 2 and belief[2] < belief[3]
    return bool(if_yes.max() > _LIKELY and not doubted)


def phase_estimate(verdict: PhaseVerdict, deferral: Deferral) -> Estimate:
    score = int(verdict.final.argmax())
    # The rules cannot see some elements, so a 3 of theirs does not contradict a 2.
    by_a_point = verdict.by_site or score == 2
    if _overrules(score, verdict.rules, by_a_point, deferral.phase):
        return Estimate(None, (verdict.final + verdict.rules) / 2)
    is_sure = verdict.final[score] >= deferral.phase.least(verdict.learned)
    return Estimate(score if is_sure else None, verdict.final)


def decide(
    trial: Motion,
    attempt: Attempt,
    verdict: Verdict,
    phases: list[PhaseScore],
    blockers: list[Reason],
    missing_evidence: EvidenceCheck | None = None,
) -> Assessment:
    """`blockers` are reasons, from outside the movement itself, for which no score can stand."""
    probabilities, by_rules = verdict.final.task[0], verdict.rules.task[0]
    score, subscale = int(probabilities.argmax()), SUBSCALES.index(attempt.item.subscale)
    questions, if_yes = open_questions(attempt, probabilities)
    if verdict.by_site:  # its raters saw what the cameras cannot, so its models may only guess at that
        questions = [replace(q, score_if_yes=min(q.score_if_yes, max(score, 2))) for q in questions]
        questions = [q for q in questions if q.score_if_no < q.score_if_yes]
    confidences = verdict.composition.deferral.task
    is_overruling = _overrules(score, by_rules, verdict.by_site, confidences)
    # A site's experts have learned what its raters saw, so they could guess at what no camera shows.
    unanswered = (
        bool(questions) if verdict.by_site else needs_a_clinician(attempt, questions, verdict.learned)
    )
    supported = not (is_overruling or unanswered)
    conflicts = list(contradictions(subscale, replace(verdict.fused, task=verdict.final.task)))
    coherent = is_coherent(C4.of(subscale, verdict.final), verdict.composition.vocabulary)
    gates = [
        Gate(OBSERVABILITY, True),
        Gate("confidence", bool(probabilities[score] >= confidences.least(verdict.learned))),
        Gate("protocol", supported),
        Gate("compatibility", not conflicts),
        Gate("coherence", coherent, advisory=not verdict.by_site),
    ]
    reported = all(gate.passed or gate.advisory for gate in gates)
    notes = list(explanation.departures(attempt))
    proposed = score if reported else int(if_yes.argmax())
    unseen = [*blockers, *(missing_evidence(attempt, proposed) if missing_evidence else ())]
    unseen += list(blind_spots(trial, attempt, proposed)) or began_at_target(attempt, proposed)
    if unseen:
        nothing = Estimate(None, UNIFORM)
        spans = [replace(phase, estimate=nothing) for phase in phases if phase.occurrence]
        return Assessment(nothing, spans, unseen + notes, [], [Gate(OBSERVABILITY, False)])

    notes += explanation.left_out(verdict.opinions)
    scores = set(np.flatnonzero(plausible(probabilities, verdict.composition.conformal_threshold)).tolist())
    if reported:
        reasons = list(explanation.findings(attempt, score, by_rules))
        still_open = [question for question in questions if question.score_if_yes == score]
        questions = list({q.topic: q for q in [*still_open, *confirmations(attempt, score)]}.values())
    else:
        reasons = list(_doubts(attempt, probabilities, by_rules, gates, is_overruling))
        reasons += [Reason(ReasonCode.INCOMPATIBLE, conflict) for conflict in conflicts]
        if questions and _answers_settle(if_yes, probabilities):
            needs = Reason(ReasonCode.NEEDS_ANSWER, "The score is the lowest that the answers below give.")
            reasons = [reason for reason in reasons if reason.code in _NOT_SEEN] + [needs]
            scores |= {min(question.score_if_yes for question in questions)}
        if not supported:
            scores |= {int(by_rules.argmax())}
        if probabilities[2:].sum() >= _LIKELY:
            reasons += explanation.findings(attempt, 2)
        phases = [p for p in phases if p.occurrence or p.estimate.probabilities[0] >= _LIKELY]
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
    attempt: Attempt, probabilities: Floats, by_rules: Floats, gates: list[Gate], is_overruling: bool
) -> Iterator[Reason]:
    failed = {gate.name for gate in gates if not (gate.passed or gate.advisory)}
    if ratio := size_ratio(attempt.item, attempt.motion):
        text = f"The thing that was moved is {ratio:.1f} times the size of this item's own object."
        yield Reason(ReasonCode.WRONG_OBJECT, text)
    if attempt.progress.hidden:
        yield explanation.what_was_hidden(attempt)
    if is_overruling:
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
