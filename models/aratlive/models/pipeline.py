"""The one computation, from pictures to scores, that serving, benchmarks and evaluation all run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from aratlive.models.arat.rules import TRIAL_LIMIT_S
from aratlive.models.arrays import Floats, Mask, Pixels
from aratlive.models.landmarks import ViewLandmarks
from aratlive.models.motion.gauge import MotionGauge
from aratlive.models.motion.imputer import impute
from aratlive.models.motion.object_events import lift_and_put_down_s
from aratlive.models.motion.reconstruction import Pose, Reconstruction
from aratlive.models.motion.record import Motion
from aratlive.models.motion.resampler import Resampler
from aratlive.models.objects.grasp import SMALL_OBJECTS, read_grasp
from aratlive.models.objects.sighting import ObjectSighting
from aratlive.models.objects.tracker import ObjectTracker
from aratlive.models.runtime.bundle import Bundle
from aratlive.models.scoring.live import LiveScorer
from aratlive.models.scoring.results import Assessment, Completed, Event, PhaseScore, Reason, ReasonCode
from aratlive.models.scoring.rig_check import RigCheck
from aratlive.models.stopwatch import Stopwatch
from aratlive.models.trial_setup import TrialSetup
from aratlive.models.vision.batching import Detectors, Steps, together
from aratlive.models.vision.patient_tracker import PatientTracker

_GRASP_PERIOD_S = 0.12
_MIN_FRAME_INTERVAL_S = 0.022  # motion is measured at 30 Hz, so a faster camera's extra frames add nothing


@dataclass(frozen=True)
class FrameSet:
    time_s: float  # since the trial's first frame set
    images: Mapping[int, Pixels]  # by camera index; a view may be missing


@dataclass(frozen=True)
class Tracked:
    frames: FrameSet
    views: list[ViewLandmarks] = field(default_factory=list)  # empty for a frame set that was not looked at
    pose: Pose | None = None


@dataclass(frozen=True)
class FrameResult:
    events: list[Event] = field(default_factory=list)
    views: list[ViewLandmarks] = field(default_factory=list)
    sighting: ObjectSighting | None = None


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
    trajectories: Trajectories | None  # None if nobody was seen
    lift_off_s: float | None
    put_down_s: float | None


class Trial:
    """All the state of one trial. The networks' weights are not here."""

    def __init__(self, setup: TrialSetup, bundle: Bundle) -> None:
        self.setup, self._bundle = setup, bundle
        self.tracking_stopwatch, self.stopwatch = Stopwatch(), Stopwatch()
        self.resampler = Resampler()
        self.scorer = LiveScorer(setup.item, setup.time_limit_s, bundle, self.stopwatch)
        self._patient, self._objects = PatientTracker(setup), ObjectTracker(setup, bundle)
        self._reconstruction, self._gauge = Reconstruction(setup), MotionGauge(setup)
        self._rig = RigCheck(setup)
        self._pose: Pose | None = None
        self._due_s = self._grasp_due_s = 0.0

    def track(self, frames: FrameSet) -> Steps[Tracked]:
        """The half of a step that is batched. It may run while an earlier frame set is being measured."""
        if not self._due_s <= frames.time_s <= TRIAL_LIMIT_S:
            return Tracked(frames)
        self._due_s = frames.time_s + _MIN_FRAME_INTERVAL_S
        views = yield from self._patient.step(frames.time_s, frames.images, self._pose)
        with self.tracking_stopwatch.timing("triangulation"):
            self._pose = self._reconstruction.step(frames.time_s, views)
            self._rig.observe(self._pose)
        return Tracked(frames, views, self._pose)

    def measure(self, tracked: Tracked) -> FrameResult:
        time_s, images, pose = tracked.frames.time_s, tracked.frames.images, tracked.pose
        if time_s > TRIAL_LIMIT_S and not self.scorer.completed:
            self.scorer.completed = True
            return FrameResult([*self.scorer.close_phases(), Completed(TRIAL_LIMIT_S, timed_out=True)])
        if not tracked.views:
            return FrameResult()
        sighting = grasp = None
        if pose is not None and self.setup.item.has_object:
            with self.stopwatch.timing("object"):
                sighting = self._objects.step(time_s, images, pose)
                if time_s >= self._grasp_due_s and self.setup.item.object_kind in SMALL_OBJECTS:
                    self._grasp_due_s = time_s + _GRASP_PERIOD_S
                    grasp = read_grasp(self.setup, self._bundle, images, pose)
        with self.stopwatch.timing("motion"):
            self.resampler.push(time_s, self._gauge.step(time_s, pose, sighting, grasp))
        return FrameResult(self.scorer.step(self.resampler.motion), tracked.views, sighting)

    def finish(self, interrupted: bool) -> Outcome:
        faults = self._rig.faults(self._patient.disagreements)
        if interrupted:
            faults.insert(0, Reason(ReasonCode.INTERRUPTED, "The trial was interrupted."))
        filled, imputed = impute(self._bundle.impute, self.resampler.motion)
        pose, origin_m = self._pose, self._gauge.skeleton.origin_m
        return Outcome(
            [] if interrupted else self.scorer.close_phases(),
            self.scorer.assess(faults, filled),
            None
            if pose is None or origin_m is None
            else Trajectories(filled, imputed, origin_m, pose.axes.rows),
            *lift_and_put_down_s(self.resampler.motion),
        )


def track_trials(detectors: Detectors, batch: Sequence[tuple[Trial, FrameSet]]) -> list[Tracked | Exception]:
    """Tracks one frame set of each trial, batching their crops. One trial's failure is its own."""

    def guarded(trial: Trial, frames: FrameSet) -> Steps[Tracked | Exception]:
        try:
            return (yield from trial.track(frames))
        except Exception as error:
            return error

    shared = Stopwatch()
    results = detectors.run(together([guarded(*entry) for entry in batch]), shared)
    for trial, _ in batch:
        trial.tracking_stopwatch.add("networks", shared.seconds["networks"])
    return results
