"""Gathers one attempt's evidence: a token from each source for each phase, and the rules' opinions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from aratlive.models.arrays import Floats
from aratlive.models.experts.appearance import CropSequence
from aratlive.models.experts.evidence import Beliefs, Evidence
from aratlive.models.experts.kinematic_tokens import KINEMATIC_WIDTHS, kinematic_tokens, with_aftermath
from aratlive.models.experts.skeleton_clips import VIEWS, skeleton_clips
from aratlive.models.phases.segments import Segment
from aratlive.models.protocol.elements import SCORED_PHASES, SUBSCALES, Element
from aratlive.models.protocol.items import Phase
from aratlive.models.rules import faults, opinions
from aratlive.models.rules.attempts import Attempt
from aratlive.models.runtime.bundle import Networks

SOURCE_GROUPS = {
    "kinematics": [*KINEMATIC_WIDTHS, "rules"],
    "skeleton": [f"skeleton_{view}" for view in VIEWS],
    "appearance": [f"appearance_{view}" for view in VIEWS],
}
_RULES_WIDTH = 5 + len(Element)


@dataclass(frozen=True)
class _PhaseEvidence:
    tokens: Mapping[str, Floats]
    opinion: Floats
    elements: Floats
    slow: float


def shows_skeleton(attempt: Attempt, segment: Segment) -> bool:
    span = attempt.local(segment)
    return attempt.has_depth(span) and bool(attempt.motion[span].hand_seen.mean() > 0.5)


class Gatherer:
    """One trial's state, which is only a cache. `reels` may still be growing."""

    def __init__(self, networks: Networks, groups: Sequence[str], reels: Mapping[str, CropSequence]) -> None:
        self._networks, self._reels, self._groups = networks, reels, groups
        self._widths = KINEMATIC_WIDTHS | {"rules": _RULES_WIDTH}
        for group in ("skeleton", "appearance"):
            if group in groups:
                self._widths |= dict.fromkeys(SOURCE_GROUPS[group], networks.output_width(group))
        self._looks: dict[Segment, dict[str, Floats]] = {}
        self._phases: dict[Segment, tuple[object, _PhaseEvidence]] = {}

    def whole(self, attempt: Attempt) -> Evidence:
        evidence = self._evidence(attempt, [s for phase in SCORED_PHASES if (s := attempt.last(phase))])
        evidence.rules.task[0] = opinions.task_opinion(attempt)
        for phase in attempt.item.phases:
            if not attempt.last(phase):
                evidence.rules.phases[0, SCORED_PHASES.index(phase)] = opinions.absent_phase_opinion(
                    attempt, phase
                )
        return evidence

    def up_to(self, attempt: Attempt, segment: Segment) -> Evidence:
        """A phase that has just ended, and those that led to it."""
        chain = [segment]
        for earlier in reversed(attempt.segments):
            if earlier.start < chain[-1].start and Phase.REST < earlier.phase < chain[-1].phase:
                chain.append(earlier)
        return self._evidence(attempt, chain)

    def _evidence(self, attempt: Attempt, segments: Sequence[Segment]) -> Evidence:
        shape = (1, len(SCORED_PHASES))
        tokens = {name: np.full((*shape, width), np.nan, np.float32) for name, width in self._widths.items()}
        rules, slow = Beliefs.none(1), np.zeros(shape)
        for segment in segments:
            version = attempt.offset, len(attempt.motion), tuple(attempt.segments)
            if segment not in self._phases or self._phases[segment][0] != version:
                self._phases[segment] = version, self._phase(attempt, segment)
            found, at = self._phases[segment][1], (0, SCORED_PHASES.index(segment.phase))
            rules.phases[at], rules.elements[at], slow[at] = found.opinion, found.elements, found.slow
            for name, token in found.tokens.items():
                tokens[name][at] = token
        return Evidence(np.array([SUBSCALES.index(attempt.item.subscale)]), tokens, rules, slow)

    def _phase(self, attempt: Attempt, segment: Segment) -> _PhaseEvidence:
        slow, impaired = faults.slowness(attempt, segment), opinions.element_opinions(attempt, segment)
        opinion = opinions.phase_opinion(attempt, segment, slow, impaired)
        elements = np.array([impaired.get(element, np.nan) for element in Element])
        tokens = kinematic_tokens(attempt, segment)
        if "arm" in tokens:
            tokens["rules"] = np.array([*opinion, slow, *np.nan_to_num(elements)])
        if "skeleton" in self._groups and shows_skeleton(attempt, segment):
            clips = skeleton_clips(with_aftermath(attempt, segment))
            tokens |= zip(
                SOURCE_GROUPS["skeleton"], self._networks.run("skeleton", {"clips": clips}), strict=True
            )
        if "appearance" in self._groups:
            if segment not in self._looks:
                self._looks[segment] = self._appearance(segment)
            tokens |= self._looks[segment]
        return _PhaseEvidence(tokens, opinion, elements, slow)

    def _appearance(self, segment: Segment) -> dict[str, Floats]:
        count = self._networks.input_shape("appearance")[1]
        return {
            f"appearance_{view}": self._networks.run("appearance", {"clip": clip})
            for view, reel in self._reels.items()
            if (clip := reel.clip(segment.start_s, segment.end_s, count)) is not None
        }
