"""One try at the task, with what the rules ask about it."""

import math
import statistics
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from aratlive.models.arrays import Floats, lengths, quantile
from aratlive.models.phases.segments import Segment, attempt_starts
from aratlive.models.protocol.items import SET_OUT_M, Item
from aratlive.models.protocol.vocabulary import Phase
from aratlive.models.rules.belief import Reading, poorly_seen, sustained
from aratlive.models.rules.object_progress import object_progress
from aratlive.models.rules.progress import Progress, touch_progress
from aratlive.models.state.detector_errors import Correction
from aratlive.models.state.kinematics import Kinematics
from aratlive.models.state.object_events import fingers_open
from aratlive.models.state.record import RATE_HZ, Motion, frames

_TIMING_SIGMA_S = 0.12
_POSTURE_FRAMES = 7
_ROUGH_TRUNK_M = 0.05
_LEAST_SIGMA_M = 0.001  # at the first look, the travel is exactly nothing


@dataclass(frozen=True)
class Attempt:
    item: Item
    time_limit_s: float
    motion: Motion  # from the attempt's beginning; frames count from there unless they are a segment's
    offset: int  # the trial's frame at which it begins
    segments: list[Segment]
    corrections: Mapping[str, Correction] = field(default_factory=dict)  # by measure, from the bundle

    @cached_property
    def readings(self) -> dict[tuple[str, int, int], Reading | None]:
        """Those taken so far, by measure and span. The rules, the experts and the result share them."""
        return {}

    @cached_property
    def kinematics(self) -> Kinematics:
        return Kinematics(self.motion)

    @cached_property
    def progress(self) -> Progress:
        return self.progress_within(slice(0, None))

    @cached_property
    def _progress_by_span(self) -> dict[tuple[int, int, int], Progress]:
        return {}

    def progress_within(self, span: slice) -> Progress:
        key = span.indices(len(self.motion))
        if key not in self._progress_by_span:
            self._progress_by_span[key] = self._read_progress(span)
        return self._progress_by_span[key]

    def _read_progress(self, span: slice) -> Progress:
        motion = self.motion[span]
        if self.item.goal.touch and not self.item.has_object:
            return touch_progress(self.item.goal.touch, motion)
        grasps = [self.local(s).start - span.start for s in self.segments if s.phase is Phase.T]
        return object_progress(self.item, motion, max(grasps[0], 0) if grasps else None)

    @cached_property
    def _release(self) -> slice | None:
        """The PR in which the object was let go."""
        seen = self.progress.finish_frame
        releases = [self.local(s) for s in self.segments if s.phase is Phase.PR]
        if not self.item.has_object or not releases or self.progress.finished < 0.2:
            return None
        return releases[-1] if seen is None else min(releases, key=lambda span: abs(span.stop - seen))

    @cached_property
    def _finish_cues(self) -> list[int]:
        """Frames. A release shows as the middle of PR, as the fingers' opening, and as the hand's leaving."""
        seen, release = self.progress.finish_frame, self._release
        cues = [] if seen is None else [seen]
        if release is not None:
            cues += [(release.start + release.stop) // 2, fingers_open(self.motion, release)]
        return cues

    @cached_property
    def finish_frame(self) -> int | None:
        """The release or touch."""
        return round(statistics.median(self._finish_cues)) if self._finish_cues else None

    @cached_property
    def _onset(self) -> Reading:
        """In frames. A plain threshold bounds the segmenter's onset, and adds doubt if it comes first."""
        motion = self.motion
        away = sustained(lengths(motion.palm_m - motion.palm_m[0]) * motion.arm_seen, 5) > SET_OUT_M
        under_way = max(int(away.argmax()) - 4, 0) if away.any() else len(motion) - 1
        onset = self.local(self.segments[0]).start if self.segments else under_way
        return Reading(min(onset, under_way), max(onset - under_way, 0) / 2)

    @cached_property
    def active(self) -> slice:
        """From onset to release or touch, or to the end if there was none."""
        stop = len(self.motion) if self.finish_frame is None else max(self.finish_frame, 1)
        return slice(min(int(self._onset.value), stop - 1), stop)

    @property
    def time(self) -> Reading:
        sigma_s = math.hypot(_TIMING_SIGMA_S, statistics.pstdev(self._finish_cues or [0]) / RATE_HZ)
        return Reading(
            (self.active.stop - self.active.start) / RATE_HZ, sigma_s + self._onset.sigma / RATE_HZ
        )

    @cached_property
    def start_was_seen(self) -> bool:
        """If not, the time is only a lower bound."""
        motion, carry = self.motion, self.last(Phase.MTR)
        if self.offset:
            return True  # a later attempt begins from rest
        if self.item.has_object and carry and lengths(motion[: carry.start + 1].palm_m).max() < SET_OUT_M:
            return False  # the hand was at the object already
        first_seen = int(motion.arm_seen.argmax())
        early = motion[first_seen : first_seen + frames(0.1) + 1]
        began_at_once = self.active.start <= first_seen + 1
        return not (began_at_once and (first_seen > frames(0.3) or lengths(early.palm_m).max() > 0.04))

    @cached_property
    def _counted(self) -> dict[Phase, Segment]:
        """The last occurrence of the furthest phase, and the last of each earlier phase that led to it."""
        counted, before = {}, self.offset + self.active.stop + frames(0.2)
        for phase in reversed(self.item.phases):
            if begun := [s for s in self.segments if s.phase is phase and s.start <= before]:
                counted[phase], before = begun[-1], begun[-1].start
        return counted

    def last(self, phase: Phase) -> Segment | None:
        return self._counted.get(phase)

    def local(self, segment: Segment) -> slice:
        return slice(segment.start - self.offset, segment.stop - self.offset)

    def trunk(self, span: slice) -> Reading:
        motion = self.motion[span]
        # Two views from opposite sides let the shoulders wander along the line between them.
        is_between_views = self.motion.depth_known.any() and not motion.body_depth_known.any()
        sigma_m = max(quantile(motion.trunk_sigma_m, 0.8), 2 * _ROUGH_TRUNK_M * is_between_views)
        return Reading(held_peak(motion.trunk_travel_m), max(sigma_m, _LEAST_SIGMA_M))

    @cached_property
    def trunk_was_judged(self) -> bool:
        """Measured well, or so plainly that a rough measure will do."""
        trunk = self.trunk(self.active)
        limit_m = self.item.faults["trunk"].limit
        if poorly_seen(self.motion[self.active].body_seen):
            return False
        # In one view, a body track that is still settling looks like a lean before the hand has moved.
        waiting = self.motion[: self.active.start + 1]
        if not waiting.body_depth_known.any() and waiting.trunk_travel_m.max() > limit_m * 0.6:
            return False
        return trunk.sigma < _ROUGH_TRUNK_M or abs(trunk.value - limit_m) > 1.5 * trunk.sigma

    @property
    def is_surely_in_time(self) -> bool:
        """Even if the hand set out, unseen, as the trial began."""
        came_into_view = self.motion.arm_seen[: frames(0.2)].max() == 0
        return bool(came_into_view and self.active.stop / RATE_HZ < self.time_limit_s)

    @property
    def is_standing(self) -> bool:
        return bool(self.motion.standing.mean() > 0.4)

    @property
    def is_unlike_training(self) -> bool:
        """The learned experts know only seated patients whose body is in view."""
        return self.is_standing or bool(self.motion.body_seen.mean() < 0.5)

    def depth_by_frame(self, span: slice) -> Floats:
        """1 where both the body and the hand are placed in depth."""
        motion = self.motion[span]
        return np.asarray(motion.body_depth_known * motion.depth_known)

    def has_depth(self, span: slice) -> bool:
        return bool(self.depth_by_frame(span).mean() > 0.7)


def held_peak(values: Floats) -> float:
    """The highest value that lasted a quarter of a second, or for the whole span if that is shorter."""
    return float(sustained(values, _POSTURE_FRAMES).max())


def split_attempts(
    item: Item,
    time_limit_s: float,
    motion: Motion,
    segments: list[Segment],
    corrections: Mapping[str, Correction],
) -> list[Attempt]:
    starts = attempt_starts(segments, motion)
    attempts = []
    for start, stop in zip(starts, [*starts[1:], len(motion)], strict=True):
        own = [segment for segment in segments if start <= segment.start < stop]
        attempts.append(Attempt(item, time_limit_s, motion[start:stop], start, own, corrections))
    return attempts
