"""Turns a finished trial's movement into what the experts are trained on, as serving would."""

from functools import lru_cache

from aratlive.models.phases.features import frame_features
from aratlive.models.phases.object_evidence import with_object_evidence
from aratlive.models.phases.segments import PhaseDecoder, Segment
from aratlive.models.phases.stream import Segmenter
from aratlive.models.protocol.items import Item
from aratlive.models.rules.attempts import Attempt, split_attempts
from aratlive.models.rules.observability import blind_spots
from aratlive.models.rules.opinions import best_attempt, task_opinion
from aratlive.models.rules.questions import needs_a_clinician, open_questions
from aratlive.models.runtime.bundle import Networks
from aratlive.models.state.detector_errors import DetectorErrors
from aratlive.models.state.record import Motion

_segmenter = lru_cache(2)(Segmenter)


def replayed_segments(networks: Networks, item: Item, motion: Motion) -> list[Segment]:
    logits = _segmenter(networks.graphs["segmenter"], networks.layout).logits(frame_features(item, motion))
    return PhaseDecoder(item.phases).update(0, with_object_evidence(item, logits, motion))


def replayed_attempt(
    networks: Networks, errors: DetectorErrors, item: Item, time_limit_s: float, motion: Motion
) -> Attempt:
    """With the segmenter's own spans, mistakes included."""
    segments = replayed_segments(networks, item, motion)
    return best_attempt(split_attempts(item, time_limit_s, motion, segments, errors.corrections_for(item)))


def is_observable(attempt: Attempt, motion: Motion) -> bool:
    """No model is ever asked to score a trial that fails the observability gate."""
    _, if_yes = open_questions(attempt, task_opinion(attempt))
    return not any(blind_spots(motion, attempt, int(if_yes.argmax())))


def is_answerable(attempt: Attempt) -> bool:
    questions, _ = open_questions(attempt, task_opinion(attempt))
    return not needs_a_clinician(attempt, questions, with_experts=True)
