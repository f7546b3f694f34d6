"""What a reviewer is given: the elements with their measurements, entropies, and where to look."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from aratlive.models.arrays import Floats
from aratlive.models.assessment.results import Assessment, ElementRating, Entropy, Focus, Measure
from aratlive.models.experts.panel import Verdict
from aratlive.models.experts.uncertainty.fusion import entropy
from aratlive.models.experts.vocabulary import IMPLICATED
from aratlive.models.protocol.elements import TITLES, Element
from aratlive.models.protocol.items import Item
from aratlive.models.protocol.topics import Topic
from aratlive.models.protocol.vocabulary import SCORED_PHASES
from aratlive.models.rules.attempts import Attempt

_MEASURES = {
    Element.SEAFR: ("shoulder_elevation", "shoulder_abduction"),
    Element.TS: ("trunk_displacement", "trunk_lean"),
    Element.ROME: ("elbow_range", "trunk_displacement"),
    Element.FPS: ("forearm_rotation",),
    Element.WPAT: ("wrist_flexion",),
    Element.HA: ("peak_aperture",),
    Element.DP: ("peak_aperture", "movement_time"),
    Element.SA: ("movement_units", "sparc"),
    Element.SAT: ("movement_units", "sparc", "path_ratio"),
    Element.DPO: ("peak_aperture", "forearm_rotation"),
    Element.FPO: ("object_fall", "head_bend", "head_drop", "movement_time"),
    Element.DMR: ("peak_aperture", "movement_time"),
}
_PHASE_OF_TOPIC = {Topic.BEGUN: 1, Topic.FINGER: 1, Topic.GRASP: 1, Topic.RELEASE: 3}  # the rest are in MTR
_UNSURE_ENTROPY, _MOST_FOCUSES = 0.45, 6


def for_review(
    assessment: Assessment, attempt: Attempt, verdict: Verdict, measures: Sequence[Measure]
) -> Assessment:
    elements = list(_elements(assessment, attempt, verdict, measures))
    chances = np.array([[1 - rating.probability, rating.probability] for rating in elements]).reshape(-1, 2)
    layers = {"task": verdict.final.task, "phases": verdict.final.phases[0], "elements": chances}
    singles = [opinion.probabilities for opinion in assessment.opinions if opinion.probabilities is not None]
    stages = {"experts": np.array(singles), "fusion": verdict.fused.task, "network": verdict.final.task}
    assessment = replace(
        assessment,
        measures=measures,
        elements=elements,
        layer_entropies=_mean_entropies(layers),
        stage_entropies=_mean_entropies(stages),
    )
    ranked = sorted(_focuses(assessment, attempt.item), key=lambda focus: -focus.priority)
    return replace(assessment, look_at=ranked[:_MOST_FOCUSES])


def _mean_entropies(groups: dict[str, Floats]) -> list[Entropy]:
    values = {name: entropy(probabilities) for name, probabilities in groups.items()}
    return [Entropy(name, float(np.nanmean(v))) for name, v in values.items() if np.isfinite(v).any()]


def _elements(
    assessment: Assessment, attempt: Attempt, verdict: Verdict, measures: Sequence[Measure]
) -> Iterator[ElementRating]:
    for phase in (score.phase for score in assessment.phases if score.occurrence):
        for element in attempt.item.elements.get(phase, ()):
            chance = float(verdict.final.elements[0, SCORED_PHASES.index(phase), element])
            behind = [m for m in measures if m.phase is phase and m.name in _MEASURES[element]]
            if behind and not np.isnan(chance):  # what was not measured is not rated
                implicated = chance >= IMPLICATED
                yield ElementRating(element, phase, chance, implicated, behind if implicated else [])


def _focuses(assessment: Assessment, item: Item) -> Iterator[Focus]:
    """Questions first; then doubt and deficits, each counting for more in a phase that SAFT leaned on."""
    spans = {score.phase: (score.start_s, score.end_s) for score in assessment.phases if score.occurrence}
    if not spans:
        return
    whole_s = min(spans.values())[0], max(spans.values())[1]
    leaned = {phase: sum(r.share for r in assessment.reliance if r.phase is phase) for phase in spans}
    weights = {phase: 0.5 + 0.4 * share / (max(leaned.values()) or 1) for phase, share in leaned.items()}
    for question in assessment.questions:
        phase = SCORED_PHASES[_PHASE_OF_TOPIC.get(question.topic, 2)]
        priority = 1.0 if assessment.deferred else 0.4
        yield Focus(question.text, priority, *spans.get(phase, whole_s), phase if phase in spans else None)
    if any(not gate.passed for gate in assessment.gates if gate.name in ("compatibility", "coherence")):
        yield Focus("The scores of the task and its phases form an unusual pattern.", 0.7, *whole_s)
    for score in assessment.phases:
        if score.occurrence and score.estimate.entropy > _UNSURE_ENTROPY:
            low, high = sorted(score.estimate.probabilities.argsort()[-2:])
            priority = score.estimate.entropy * weights[score.phase]
            text = f"The {item.phase_titles[score.phase]} may be a {low} or a {high}."
            yield Focus(text, priority, *spans[score.phase], score.phase)
    for rating in assessment.elements:
        if rating.implicated:
            text = f"In the {item.phase_titles[rating.phase]}, {TITLES[rating.element]} looks impaired."
            yield Focus(text, rating.probability * weights[rating.phase], *spans[rating.phase], rating.phase)
