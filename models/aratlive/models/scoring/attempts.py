"""One try at the task, with what the rules ask about it."""

from dataclasses import dataclass

import numpy as np

from aratlive.models.arat.items import Item, Phase
from aratlive.models.arrays import Floats, lengths
from aratlive.models.motion.record import RATE_HZ, Motion, frames
from aratlive.models.phases.segments import Segment, attempt_starts
from aratlive.models.scoring.belief import Reading, sustained
from aratlive.models.scoring.progress import Progress, assess_progress

_TIMING_SIGMA_S = 0.12
_UNDER_WAY_M = 0.05
_POSTURE_FRAMES = 5


@dataclass(frozen=True)
class Attempt:
    item: Item
    motion: Motion  # from the attempt's beginning; frames below count from there
    offset: int  # the trial's frame at which it begins
    segments: list[Segment]  # in the trial's frames
    progress: Progress
    active: slice  # from onset to release or touch, or to the end if there was none
    time: Reading

    def last(self, phase: Phase) -> Segment | None:
        """The occurrence that counts: the last that began before the task was finished."""
        begun = [
            s for s in self.segments if s.phase is phase and s.start - self.offset <= self.active.stop + 3
        ]
        return begun[-1] if begun else None

    def local(self, segment: Segment) -> slice:
        return slice(segment.start - self.offset, segment.stop - self.offset)

    def trunk(self, span: slice) -> Reading:
        motion = self.motion[span]
        return Reading(_held_peak(motion.trunk_travel_m), float(np.quantile(motion.trunk_sigma_m, 0.8)))

    def head(self, span: slice) -> Reading:
        return Reading(_held_peak(self.motion[span].head_travel_m), 0.018)


def _held_peak(values: Floats) -> float:
    return float(sustained(values, _POSTURE_FRAMES).max())


def split_attempts(item: Item, motion: Motion, segments: list[Segment]) -> list[Attempt]:
    starts = attempt_starts(segments, motion)
    return [
        _attempt(item, motion[start:stop], start, [s for s in segments if start <= s.start < stop])
        for start, stop in zip(starts, [*starts[1:], len(motion)], strict=True)
    ]


def _attempt(item: Item, motion: Motion, offset: int, segments: list[Segment]) -> Attempt:
    progress = assess_progress(item, motion)
    finish = len(motion) if progress.finish_frame is None else progress.finish_frame
    # The segmenter times the ends best; plain thresholds bound them, and widen the doubt if they differ.
    away = sustained(lengths(motion.palm_m - motion.palm_m[0]) * motion.arm_seen, 5) > _UNDER_WAY_M
    under_way = max(int(away.argmax()) - 4, 0) if away.any() else finish
    onset = segments[0].start - offset if segments else under_way
    doubt = max(onset - under_way, 0)
    onset = min(onset, under_way, max(finish - 1, 0))
    if item.has_object and progress.finish_frame is not None:
        ends = [s.stop - offset for s in segments if s.phase is Phase.PR]
        release = min(ends, key=lambda end: abs(end - finish), default=finish)
        finish = int(np.clip(release, finish - frames(0.5), finish + frames(0.3)))
    finish = max(finish, onset + 1)
    time = Reading((finish - onset) / RATE_HZ, _TIMING_SIGMA_S + doubt / RATE_HZ / 2)
    return Attempt(item, motion, offset, segments, progress, slice(onset, finish), time)
