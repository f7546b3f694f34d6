"""The one computation, from pictures to scores, that serving, benchmarks and evaluation all run."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

from aratlive.models.arrays import Floats, Mask
from aratlive.models.assessment.feed_check import FeedCheck
from aratlive.models.assessment.live import LiveScorer
from aratlive.models.assessment.picture_log import PictureLog
from aratlive.models.assessment.results import Assessment, Completed, Event, PhaseScore
from aratlive.models.assessment.rig_check import RigCheck
from aratlive.models.experts.appearance import CropRecorder, CropSequence
from aratlive.models.experts.bundle import Bundle
from aratlive.models.perception.frame_tracker import FrameTracker, Tracked
from aratlive.models.perception.observation import Observation
from aratlive.models.perception.pose import Pose
from aratlive.models.perception.pose_triangulator import PoseTriangulator
from aratlive.models.perception.trial_setup import TrialSetup
from aratlive.models.protocol.items import TRIAL_LIMIT_S
from aratlive.models.protocol.reasons import Reason, ReasonCode
from aratlive.models.rules.attempts import Attempt
from aratlive.models.rules.trial_bounds import EndCheck
from aratlive.models.state.imputer import impute
from aratlive.models.state.object_events import lift_and_put_down_s
from aratlive.models.state.object_modes import ObjectSpan, object_spans
from aratlive.models.state.record import Motion
from aratlive.models.state.recorder import MotionRecorder
from aratlive.models.state.resampler import Resampler
from aratlive.models.stopwatch import Stopwatch


@dataclass(frozen=True)
class FrameResult:
    events: list[Event]
    observation: Observation


@dataclass(frozen=True)
class Trajectories:
    motion: Motion
    imputed: Mask  # frames whose hand joints were filled in
    origin_m: Floats  # of the patient's axes, in the calibration's frame
    axes: Floats  # rows: forward, outward, up


@dataclass(frozen=True)
class Outcome:
    last_events: list[PhaseScore]
    assessment: Assessment
    frame_rate_hz: float
    motion: Motion
    reels: Mapping[str, CropSequence]
    trajectories: Trajectories | None  # None if nobody was seen
    lift_off_s: float | None
    put_down_s: float | None
    object_spans: list[ObjectSpan]
    view_residuals_m: Mapping[int, list[tuple[float, Floats]]]  # see BodyEstimator.residuals_m


class Trial:
    """All the state of one trial. Give it every frame set through `measure`, or every one through
    `follow`."""

    def __init__(
        self,
        setup: TrialSetup,
        bundle: Bundle,
        keep_reels: bool = False,
    ) -> None:
        self.setup, self._bundle = setup, bundle
        self.stopwatch, self.frame_tracker, self.resampler = (
            Stopwatch(),
            FrameTracker(setup, bundle),
            Resampler(),
        )
        self.recorder, self._keep_reels = CropRecorder(setup), keep_reels or "appearance" in bundle.graphs
        self.scorer = LiveScorer(
            setup.item,
            setup.time_limit_s,
            bundle,
            self.recorder.reels,
            self.stopwatch,
        )
        self._triangulator, self._motion_recorder = (
            PoseTriangulator(setup),
            MotionRecorder(setup, bundle.errors),
        )
        self._rig, self._feeds = RigCheck(setup), FeedCheck(setup)
        self._pictures, self._ending = PictureLog(setup), EndCheck()
        self._pose: Pose | None = None
        self._counted_s = 0.0  # the last frame set's time

    def measure(self, tracked: Tracked) -> FrameResult:
        """Takes what `frame_tracker.track` gave."""
        with self.stopwatch.timing("object"):
            observation = self.frame_tracker.inspect(tracked)
            if self._keep_reels:
                self.recorder.keep(tracked)
        return FrameResult(self._step(observation, tracked.pose), observation)

    def follow(self, observation: Observation) -> FrameResult:
        """Takes what a tracker elsewhere saw."""
        with self.stopwatch.timing("triangulation"):
            looked = bool(observation.views)
            pose = self._triangulator.step(observation.time_s, observation.views) if looked else None
        return FrameResult(self._step(observation, pose), observation)

    def _step(self, seen: Observation, pose: Pose | None) -> list[Event]:
        self._ending.observe(seen.time_s, pose)
        if seen.time_s > TRIAL_LIMIT_S and not self.scorer.completed:
            self.scorer.completed = True
            return [*self.scorer.close_phases(), Completed(TRIAL_LIMIT_S, timed_out=True)]
        if seen.time_s > TRIAL_LIMIT_S:
            return []
        if seen.views or seen.present:
            self._feeds.observe(seen)
            self._counted_s = seen.time_s
        if not seen.views:
            return []
        with self.stopwatch.timing("motion"):
            self._pose = pose
            self._pictures.observe(seen)
            self._rig.observe(pose, seen.disagreements)
            frame = self._motion_recorder.step(seen.time_s, pose, seen.detection, seen.grasp_logits)
            revised_frame = self.resampler.push(seen.time_s, frame)
        return self.scorer.step(self.resampler.motion, revised_frame)

    def _missing_evidence(
        self, interrupted: bool, seen: Motion, attempt: Attempt, score: int
    ) -> list[Reason]:
        unseen = self._pictures.blind_spots(attempt, score)
        # A picture that failed also makes the movement seem to break off, so then only the cause is given.
        if interrupted or (unseen and not self._ending.timed_out):
            return unseen
        return [*self._ending.blind_spots(seen, attempt, score), *unseen]

    def finish(self, interrupted: bool) -> Outcome:
        blockers = self._rig.mismatches()
        if interrupted:
            blockers.insert(0, Reason(ReasonCode.INTERRUPTED, "The trial was interrupted."))
        missing_evidence = partial(self._missing_evidence, interrupted, self.resampler.motion)
        self.resampler.hold_until(self._counted_s)
        filled, imputed = impute(self._bundle, self.resampler.motion)
        pose, origin_m = self._pose, self._motion_recorder.origin_m
        last_events = [] if interrupted else self.scorer.close_phases()
        assessment = self.scorer.assess(blockers, filled, missing_evidence)
        notes = [note for note in self._pictures.notes() if note not in assessment.reasons]
        return Outcome(
            last_events,
            replace(assessment, reasons=[*assessment.reasons, *notes, *self._feeds.notes()]),
            self._feeds.rate_hz,
            self.resampler.motion,
            self.recorder.reels,
            None
            if pose is None or origin_m is None
            else Trajectories(filled, imputed, origin_m, pose.axes.rows),
            *lift_and_put_down_s(self.resampler.motion),
            object_spans(self.resampler.motion) if self.setup.item.has_object else [],
            body.estimator.residuals_m if (body := self._motion_recorder.body) else {},
        )
