"""Asks every expert about one trial, and composes their answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from aratlive.models.arrays import Floats
from aratlive.models.errors import SetupError
from aratlive.models.experts.appearance import CropSequence
from aratlive.models.experts.bundle import Bundle
from aratlive.models.experts.composition import Composition, by_question
from aratlive.models.experts.evidence import HIERARCHY, PROTOCOL, TASK, Beliefs, Evidence
from aratlive.models.experts.family import run_experts
from aratlive.models.experts.gathering import Gatherer
from aratlive.models.experts.table import KINEMATICS, SAFT, SOURCES
from aratlive.models.experts.uncertainty.fusion import ENTROPY_GATE, entropy
from aratlive.models.phases.features import frame_features
from aratlive.models.phases.segments import Segment
from aratlive.models.protocol.items import ITEMS
from aratlive.models.protocol.vocabulary import SCORED_PHASES, Phase
from aratlive.models.rules.attempts import Attempt
from aratlive.models.state.record import Motion


@dataclass(frozen=True)
class Opinion:
    expert: str
    probabilities: Floats | None  # calibrated; None if it was left out
    weight: float
    unfamiliar_sources: Sequence[str] = ()


@dataclass(frozen=True)
class Reliance:
    phase: Phase
    source: str
    share: float


@dataclass(frozen=True)
class Verdict:
    """Each `Beliefs` holds this one trial."""

    rules: Beliefs
    fused: Beliefs
    final: Beliefs
    composition: Composition
    learned: bool  # whether any learned expert was heard
    by_site: bool  # and it had learned from a site's raters
    opinions: list[Opinion]
    reliance: list[Reliance]
    corrected: bool

    def of_phase(self, phase: Phase) -> "PhaseVerdict":
        at = 0, SCORED_PHASES.index(phase)
        return PhaseVerdict(self.final.phases[at], self.rules.phases[at], self.learned, self.by_site)


@dataclass(frozen=True)
class PhaseVerdict:
    final: Floats
    rules: Floats
    learned: bool
    by_site: bool


def source_groups(composition: Composition) -> list[str]:
    return list(dict.fromkeys(source.group for source in SOURCES if source.name in composition.familiarity))


def load_checked(folder: Path) -> Bundle:
    """Also tries every network on this release's inputs, so that a mismatch never waits for a patient."""
    bundle, motion, item = Bundle.load(folder), Motion.blank(24), ITEMS[0]
    motion.arm_seen = motion.hand_seen = motion.depth_known = motion.body_depth_known = motion.object_seen = 1
    motion.trunk_sigma_m = motion.object_height_sigma_m = motion.palm_height_sigma_m = 0.01
    try:
        bundle.segmenter.logits(frame_features(item, motion))
        Panel(bundle, {}).task(Attempt(item, 5.0, motion, 0, [Segment(Phase.IP, 1, 0, 12)]))
    except Exception as error:  # ONNX Runtime's exceptions share no narrower base
        raise SetupError(f"The model bundle in {folder} does not fit this release: {error}") from error
    return bundle


class Panel:
    def __init__(self, bundle: Bundle, reels: Mapping[str, CropSequence]) -> None:
        self._bundle, self._composition = bundle, bundle.composition
        self._gatherer = Gatherer(bundle, source_groups(bundle.composition), reels)

    def phase(self, attempt: Attempt, segment: Segment) -> PhaseVerdict:
        """As the phase ends."""
        evidence, at = self._gatherer.up_to(attempt, segment), (0, SCORED_PHASES.index(segment.phase))
        composed = self._composition.compose(
            evidence, run_experts(self._bundle, evidence, attempt.is_unlike_training).learned
        )
        heard = bool(composed.learned[0])
        return PhaseVerdict(composed.final.phases[at], evidence.rules.phases[at], heard, self._by_site(heard))

    def task(self, attempt: Attempt) -> Verdict:
        return self.judge(self._gatherer.whole(attempt), attempt.is_unlike_training)

    def judge(self, evidence: Evidence, unlike_training: bool = False) -> Verdict:
        outputs, pool = run_experts(self._bundle, evidence, unlike_training), self._composition.pools[TASK]
        composed = self._composition.compose(evidence, outputs.learned)
        raw, heard = by_question(composed.heard)[TASK], bool(composed.learned[0])
        calibrated = pool.calibrated(raw) if heard else raw
        opinions = []
        for name, weight in pool.weights.items():
            sources = self._composition.experts.get(KINEMATICS if name == HIERARCHY else name, [])
            strange = [source for source in sources if outputs.strange[source][0]]
            opinion = calibrated[name][0]
            if np.isnan(opinion[0]):
                opinions.append(Opinion(name, None, 0.0, strange))
            else:
                gated = bool(entropy(opinion) >= ENTROPY_GATE)
                opinions.append(
                    Opinion(name, opinion, (weight if heard else float(name == PROTOCOL)) * (not gated))
                )
        reliance = []
        if outputs.reliance is not None and not np.isnan(raw[SAFT][0, 0]):
            reliance = [
                Reliance(Phase(SCORED_PHASES[phase]), self._composition.experts[SAFT][source], float(share))
                for (phase, source), share in np.ndenumerate(outputs.reliance[0])
                if share > 0
            ]
        return Verdict(
            evidence.rules,
            composed.fused,
            composed.final,
            self._composition,
            heard,
            self._by_site(heard),
            opinions,
            reliance,
            corrected=heard and bool(pool.fuse(raw, correct=False).max() < 0.5),
        )

    def _by_site(self, heard: bool) -> bool:
        return bool(heard) and self._bundle.card.rated_by == "site"
