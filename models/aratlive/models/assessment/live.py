"""Follows one trial's movement as it grows, and says when each phase starts and what it scored."""

from collections.abc import Mapping
from dataclasses import replace

from aratlive.models.assessment.decision import EvidenceCheck, decide, phase_estimate
from aratlive.models.assessment.measures import attempt_measures
from aratlive.models.assessment.results import Assessment, Completed, Event, PhaseScore, PhaseStarted
from aratlive.models.assessment.review import for_review
from aratlive.models.experts.appearance import CropSequence
from aratlive.models.experts.bundle import Bundle
from aratlive.models.experts.kinematic_tokens import OUTCOME_FRAMES
from aratlive.models.experts.panel import Panel, PhaseVerdict, Verdict
from aratlive.models.experts.vocabulary import given_task
from aratlive.models.phases.features import FeatureStream
from aratlive.models.phases.object_evidence import with_object_evidence
from aratlive.models.phases.segments import PhaseDecoder, Segment
from aratlive.models.phases.stream import StreamingSegmenter
from aratlive.models.protocol.items import Item
from aratlive.models.protocol.reasons import Reason
from aratlive.models.protocol.vocabulary import Phase
from aratlive.models.rules import opinions
from aratlive.models.rules.attempts import Attempt, split_attempts
from aratlive.models.state.record import RATE_HZ, Motion, frames
from aratlive.models.stopwatch import Stopwatch

# How long a boundary must have stood before it is announced. The newest labels are provisional.
_CONFIRM_FRAMES = 3
_RESTING_FRAMES = 4  # after the last phase, before the task is said to be over
_SECOND_LOOK_FRAMES = frames(0.8)
_HELD_TOUCH_FRAMES = frames(1.0)
_COMPLETION_PERIOD_FRAMES = 5
_MOVED_BOUNDARY_S = 0.15

Key = tuple[Phase, int]


class LiveScorer:
    def __init__(
        self,
        item: Item,
        time_limit_s: float,
        bundle: Bundle,
        reels: Mapping[str, CropSequence],
        stopwatch: Stopwatch,
    ) -> None:
        self._time_limit_s, self._corrections = time_limit_s, bundle.errors.corrections_for(item)
        self._deferral = bundle.composition.deferral
        self._item, self._panel, self._stopwatch = item, Panel(bundle, reels), stopwatch
        self._segmenter = StreamingSegmenter(bundle.segmenter)
        self._features, self._decoder = FeatureStream(item), PhaseDecoder(item.phases)
        self._motion = Motion.blank(0)
        self.segments: list[Segment] = []
        self._attempts: list[Attempt] | None = None  # of the movement as it is now, once asked for
        self._started: set[Key] = set()
        self._sent: dict[Key, PhaseScore] = {}
        self._settled: set[Segment] = set()  # scored again once their aftermath had arrived
        self.completed = False

    def step(self, motion: Motion, revised_frame: int | None = None) -> list[Event]:
        """`motion` is the whole movement so far. Its past has changed from `revised_frame` on."""
        known, self._motion = len(self._motion), motion
        if len(motion) == known and revised_frame is None:
            return []
        self._attempts = None
        with self._stopwatch.timing("phases"):
            if revised_frame is None:
                update = self._segmenter.put(known, self._features.push(motion))
            else:
                self._features = FeatureStream(self._item)
                update = self._segmenter.put(revised_frame, self._features.push(motion)[revised_frame:])
                self._settled = {segment for segment in self._settled if segment.stop < revised_frame}
            self.segments = self._decoder.update(
                update.first_frame, with_object_evidence(self._item, update.logits, motion)
            )
        with self._stopwatch.timing("scoring"):
            events = [event for segment in self.segments for event in self._news(segment)]
            due = (
                bool(events) or len(motion) // _COMPLETION_PERIOD_FRAMES > known // _COMPLETION_PERIOD_FRAMES
            )
            if due and not self.completed and self._task_is_over():
                self.completed = True
                events += [*self.close_phases(), Completed(len(motion) / RATE_HZ, timed_out=False)]
        return events

    def close_phases(self) -> list[PhaseScore]:
        """Scores the phase in progress, and revises any recent score that no longer stands."""
        unsettled = [s for s in self.segments if s not in self._settled]
        return [score for segment in unsettled for score in self._score(segment)]

    def assess(self, blockers: list[Reason], filled: Motion, missing_evidence: EvidenceCheck) -> Assessment:
        """`filled` has its short gaps imputed. It serves the measures, and never the score."""
        motion = self._motion = self._motion if len(self._motion) else Motion.blank(1)
        attempt = opinions.best_attempt(self._attempts_so_far())
        verdict = self._panel.task(attempt)
        phases = [self._final_score(attempt, phase, verdict) for phase in self._item.phases]
        assessment = decide(motion, attempt, verdict, phases, blockers, missing_evidence)
        if not assessment.was_observable:
            return assessment
        if assessment.task.score is not None:
            verdict = replace(verdict, final=given_task(verdict.final, self._item, assessment.task.score))
            phases = [self._final_score(attempt, phase, verdict) for phase in self._item.phases]
            assessment = replace(assessment, phases=phases)
        measured = replace(attempt, motion=filled[attempt.offset : attempt.offset + len(attempt.motion)])
        return for_review(assessment, attempt, verdict, list(attempt_measures(measured)))

    def _news(self, segment: Segment) -> list[Event]:
        key, now = (segment.phase, segment.occurrence), len(self._motion)
        events: list[Event] = []
        if key not in self._started and now - segment.start >= _CONFIRM_FRAMES:
            self._started.add(key)
            events.append(PhaseStarted(*key, segment.start_s))
        sent, age = self._sent.get(key), now - segment.stop
        outdated = sent is None or abs(sent.end_s - segment.end_s) > _MOVED_BOUNDARY_S
        if age >= _SECOND_LOOK_FRAMES and segment not in self._settled:
            self._settled.add(segment)
            events += self._score(segment)
        elif age >= _CONFIRM_FRAMES and outdated and (age >= OUTCOME_FRAMES or self._seen_to_finish(segment)):
            events += self._score(segment)
        return events

    def _seen_to_finish(self, segment: Segment) -> bool:
        return opinions.phase_progress(self._attempt_with(segment), segment, hopeful=False)[1] > 0.8

    def _score(self, segment: Segment) -> list[PhaseScore]:
        """Nothing, if the client already has this score."""
        key = segment.phase, segment.occurrence
        attempt, sent = self._attempt_with(segment), self._sent.get(key)
        score = self._as_score(attempt, segment, self._panel.phase(attempt, segment))
        if sent is not None and score.revision == sent.revision:
            return []
        self._sent[key] = score
        return [score]

    def _attempt_with(self, segment: Segment) -> Attempt:
        return next(attempt for attempt in self._attempts_so_far() if segment in attempt.segments)

    def _attempts_so_far(self) -> list[Attempt]:
        if self._attempts is None:
            self._attempts = split_attempts(
                self._item, self._time_limit_s, self._motion, self.segments, self._corrections
            )
        return self._attempts

    def _as_score(self, attempt: Attempt, segment: Segment, verdict: PhaseVerdict) -> PhaseScore:
        estimate = phase_estimate(verdict, self._deferral)
        if attempt.motion[attempt.local(segment)].arm_seen.mean() < 0.5:
            estimate = replace(estimate, score=None)
        sent = self._sent.get((segment.phase, segment.occurrence))
        revision = 0
        if sent is not None:
            moved_s = max(abs(sent.start_s - segment.start_s), abs(sent.end_s - segment.end_s))
            revision = sent.revision + (sent.estimate.score != estimate.score or moved_s > _MOVED_BOUNDARY_S)
        return PhaseScore(
            segment.phase, segment.occurrence, revision, segment.start_s, segment.end_s, estimate
        )

    def _final_score(self, attempt: Attempt, phase: Phase, verdict: Verdict) -> PhaseScore:
        if segment := attempt.last(phase):
            return self._as_score(attempt, segment, verdict.of_phase(phase))
        end_s = max((segment.end_s for segment in attempt.segments), default=0.0)
        return PhaseScore(phase, 0, 0, end_s, end_s, phase_estimate(verdict.of_phase(phase), self._deferral))

    def _task_is_over(self) -> bool:
        if not self.segments:
            return False
        has_ended = len(self._motion) - self.segments[-1].stop >= _RESTING_FRAMES
        if self._item.has_object and not has_ended:
            return False
        attempt = self._attempt_with(self.segments[-1])
        finish = attempt.finish_frame
        # A bearing is never seen, so there the hand leaving the shelf must do.
        needed = 0.4 if self._item.object_is_unseeable else 0.7
        if finish is None or attempt.progress.finished < needed:
            return False
        return has_ended or len(attempt.motion) - finish >= _HELD_TOUCH_FRAMES
