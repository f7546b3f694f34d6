"""Gathers one attempt's evidence: a token from each source for each phase, and the rules' opinions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from aratlive.models.arrays import Floats
from aratlive.models.experts.appearance import CropSequence
from aratlive.models.experts.evidence import Beliefs, Evidence
from aratlive.models.experts.kinematic_tokens import with_aftermath
from aratlive.models.experts.table import SOURCES, EndedPhase
from aratlive.models.phases.segments import Segment
from aratlive.models.protocol.elements import Element
from aratlive.models.protocol.vocabulary import SCORED_PHASES, SUBSCALES, Phase
from aratlive.models.rules import opinions
from aratlive.models.rules.attempts import Attempt
from aratlive.models.runtime.bundle import Networks


@dataclass(frozen=True)
class _PhaseEvidence:
    version: object  # of the attempt that it was read from
    movement: bytes  # of the phase and its aftermath, as it then was
    tokens: Mapping[str, Floats | list[float] | None]
    opinion: Floats
    elements: Floats


class Gatherer:
    """One trial's state, which is what it has read of each phase. `crops` may still be growing."""

    def __init__(self, networks: Networks, groups: Sequence[str], crops: Mapping[str, CropSequence]) -> None:
        self._networks, self._crops = networks, crops
        self._sources = [source for source in SOURCES if source.group in groups]
        self._widths = {
            source.name: source.width or networks.output_width(source.group) for source in self._sources
        }
        self._phases: dict[Segment, _PhaseEvidence] = {}

    def whole(self, attempt: Attempt) -> Evidence:
        segments = [segment for phase in SCORED_PHASES if (segment := attempt.last(phase))]
        evidence = self._evidence(attempt, {segment: self._phase(attempt, segment) for segment in segments})
        evidence.rules.task[0] = opinions.task_opinion(attempt)
        for phase in attempt.item.phases:
            if not attempt.last(phase):
                evidence.rules.phases[0, SCORED_PHASES.index(phase)] = opinions.absent_phase_opinion(
                    attempt, phase
                )
        return evidence

    def up_to(self, attempt: Attempt, segment: Segment) -> Evidence:
        """A phase that has just ended, and those that led to it, each as it was last read."""
        chain, later = {segment: self._phase(attempt, segment)}, segment
        for earlier in reversed(attempt.segments):
            if earlier.start < later.start and Phase.REST < earlier.phase < later.phase:
                chain[earlier], later = self._phases.get(earlier) or self._phase(attempt, earlier), earlier
        return self._evidence(attempt, chain)

    def _evidence(self, attempt: Attempt, phases: Mapping[Segment, _PhaseEvidence]) -> Evidence:
        shape = (1, len(SCORED_PHASES))
        tokens = {name: np.full((*shape, width), np.nan, np.float32) for name, width in self._widths.items()}
        rules = Beliefs.none(1)
        for segment, found in phases.items():
            at = 0, SCORED_PHASES.index(segment.phase)
            rules.phases[at], rules.elements[at] = found.opinion, found.elements
            for name, token in found.tokens.items():
                if token is not None:
                    tokens[name][at] = token
        return Evidence(np.array([SUBSCALES.index(attempt.item.subscale)]), tokens, rules)

    def _phase(self, attempt: Attempt, segment: Segment) -> _PhaseEvidence:
        version, known = (
            (attempt.offset, len(attempt.motion), tuple(attempt.segments)),
            self._phases.get(segment),
        )
        if known and known.version == version:
            return known
        ended = EndedPhase(attempt, segment, self._networks, self._crops)
        movement, tokens = with_aftermath(attempt, segment).values.tobytes(), {}
        for source in self._sources:
            if known and (
                source.reads == "crops" or (source.reads == "phase" and movement == known.movement)
            ):
                tokens[source.name] = known.tokens[source.name]
            else:
                tokens[source.name] = source.read(ended)
        impaired = opinions.element_opinions(attempt, segment)
        elements = np.array([impaired.get(element, np.nan) for element in Element])
        opinion = opinions.phase_opinion(attempt, segment, impaired)
        self._phases[segment] = _PhaseEvidence(version, movement, tokens, opinion, elements)
        return self._phases[segment]
