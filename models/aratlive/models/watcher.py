"""From pictures to observations: the body, the hand, the object and the grasp."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from aratlive.models.arat.rules import TRIAL_LIMIT_S
from aratlive.models.arrays import Picture
from aratlive.models.motion.reconstruction import Pose, Reconstruction
from aratlive.models.objects.grasp import SMALL_OBJECTS, read_grasp
from aratlive.models.objects.tracker import ObjectTracker
from aratlive.models.observation import Observation
from aratlive.models.runtime.bundle import Bundle
from aratlive.models.steps import Steps
from aratlive.models.trial_setup import TrialSetup
from aratlive.models.vision.patient_tracker import PatientTracker

_GRASP_PERIOD_S = 0.12
_MIN_FRAME_INTERVAL_S = 0.022  # motion is measured at 30 Hz, so a faster camera's extra frames add nothing


@dataclass(frozen=True)
class FrameSet:
    time_s: float  # since the trial's first frame set
    images: Mapping[int, Picture]  # by camera index; a view may be missing


@dataclass(frozen=True)
class Tracked:
    observation: Observation
    images: Mapping[int, Picture]
    pose: Pose | None = None


class Watcher:
    """One trial's state. `track` may run while `inspect` works on an earlier frame set."""

    def __init__(self, setup: TrialSetup, bundle: Bundle) -> None:
        self._setup, self._bundle = setup, bundle
        self._patient, self._objects = PatientTracker(setup), ObjectTracker(setup, bundle)
        self._reconstruction = Reconstruction(setup)
        self._pose: Pose | None = None
        self._due_s = self._grasp_due_s = 0.0

    def track(self, frames: FrameSet) -> Steps[Tracked]:
        """Finds the patient. This is the half that is batched across trials."""
        if not self._due_s <= frames.time_s <= TRIAL_LIMIT_S:
            return Tracked(Observation(frames.time_s), {})
        self._due_s = frames.time_s + _MIN_FRAME_INTERVAL_S
        views = yield from self._patient.step(frames.time_s, frames.images, self._pose)
        self._pose = yield from self._reconstruction.steps(frames.time_s, views)
        observation = Observation(
            frames.time_s, views, frozenset(frames.images), disagreements=self._patient.disagreements
        )
        return Tracked(observation, frames.images, self._pose)

    def inspect(self, tracked: Tracked) -> Observation:
        """Adds the object and the grasp."""
        time_s, pose, item = tracked.observation.time_s, tracked.pose, self._setup.item
        if pose is None or not item.has_object:
            return tracked.observation
        grasp_logits = None
        if time_s >= self._grasp_due_s and item.object_kind in SMALL_OBJECTS:
            self._grasp_due_s = time_s + _GRASP_PERIOD_S
            grasp_logits = read_grasp(self._setup, self._bundle, tracked.images, pose)
        sighting = self._objects.step(time_s, tracked.images, pose)
        return replace(tracked.observation, sighting=sighting, grasp_logits=grasp_logits)
