"""Turns a finished trial's movement into what the experts are trained on, as serving would."""

from collections.abc import Mapping, Sequence

from aratlive.models.experts.appearance import CropSequence
from aratlive.models.experts.evidence import Evidence
from aratlive.models.experts.gathering import Gatherer
from aratlive.models.phases.features import frame_features
from aratlive.models.phases.object_evidence import with_object_evidence
from aratlive.models.phases.segments import PhaseDecoder
from aratlive.models.phases.stream import OnnxSegmenter, run_offline
from aratlive.models.protocol.items import Item
from aratlive.models.rules.attempts import Attempt, split_attempts
from aratlive.models.rules.observability import blind_spots
from aratlive.models.rules.opinions import best_attempt, task_opinion
from aratlive.models.rules.questions import open_questions
from aratlive.models.runtime.bundle import Networks
from aratlive.models.state.record import Motion


def replayed_attempt(networks: Networks, item: Item, time_limit_s: float, motion: Motion) -> Attempt:
    """With the segmenter's own spans, mistakes included."""
    logits = run_offline(OnnxSegmenter(networks), networks.layout, frame_features(item, motion))
    segments = PhaseDecoder(item.phases).update(0, with_object_evidence(item, logits, motion))
    return best_attempt(split_attempts(item, time_limit_s, motion, segments))


def observable_evidence(
    networks: Networks,
    groups: Sequence[str],
    attempt: Attempt,
    motion: Motion,
    reels: Mapping[str, CropSequence],
) -> Evidence | None:
    """None for a trial that fails the observability gate, since no model is ever asked to score one."""
    if any(blind_spots(motion, attempt, int(open_questions(attempt, task_opinion(attempt))[1].argmax()))):
        return None
    return Gatherer(networks, groups, reels).whole(attempt)
