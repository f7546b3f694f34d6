"""From pictures to observations: the body, the hand, the object and the grasp."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from aratlive.models.arrays import Picture
from aratlive.models.errors import InputError
from aratlive.models.perception.objects.grasp import read_grasp
from aratlive.models.perception.objects.tracker import ObjectTracker
from aratlive.models.perception.observation import Observation
from aratlive.models.perception.patient_tracker import PatientTracker
from aratlive.models.perception.picture_check import PictureCheck, usable_pictures, with_camera_shift
from aratlive.models.perception.pose import Pose
from aratlive.models.perception.pose_triangulator import PoseTriangulator
from aratlive.models.perception.trial_setup import TrialSetup
from aratlive.models.protocol.items import TRIAL_LIMIT_S
from aratlive.models.runtime.bundle import Networks
from aratlive.models.runtime.frames import BadFrame, Encoded, VideoFrame
from aratlive.models.steps import Instalments, Steps

_GRASP_PERIOD_S = 0.12
_MIN_FRAME_INTERVAL_S = 0.022  # motion is measured at 30 Hz, so a faster camera's extra frames add nothing
_OVERTIME_INTERVAL_S = 0.19  # past the time limit, all that is asked is whether the hand moves
# Searching all of a rig's views takes longer than a frame lasts. The patient is at rest then, so the first
# pictures' search goes on through the next sets, and stands for them too, unless they are far apart.
_FIRST_LOOK_S, _STALE_LOOK_S = 0.05, 0.15


@dataclass(frozen=True)
class FrameSet:
    time_s: float  # since the trial's first frame set
    frames: Mapping[int, Encoded]  # by camera index; a view may be missing


@dataclass(frozen=True)
class Tracked:
    observation: Observation
    images: Mapping[int, Picture]  # the usable ones, steadied
    pose: Pose | None = None


class FrameTracker:
    """One trial's state. `track` may run while `inspect` works on an earlier frame set."""

    def __init__(self, setup: TrialSetup, networks: Networks) -> None:
        self._setup, self._networks = setup, networks
        self._patient, self._objects = PatientTracker(setup), ObjectTracker(setup)
        self._triangulator = PoseTriangulator(setup)
        self._pictures = PictureCheck()
        self._pose: Pose | None = None
        self._first_look: Instalments[Tracked] | None = None
        self._due_s = self._grasp_due_s = 0.0

    def track(self, frames: FrameSet) -> Steps[Tracked]:
        """Finds the patient. This is the half that is batched across trials."""
        time_s = frames.time_s
        counts = time_s >= self._due_s
        if counts:
            self._due_s = time_s + (
                _MIN_FRAME_INTERVAL_S if time_s <= TRIAL_LIMIT_S else _OVERTIME_INTERVAL_S
            )
        has_look_under_way = self._first_look is not None and time_s < _STALE_LOOK_S
        is_needed = counts and not has_look_under_way and self._patient.needs_a_look(time_s, self._pose)
        pictures = yield from self._decoded(frames.frames, is_needed)
        if time_s == 0 and self._setup.is_rig:
            self._first_look = Instalments(self._look(time_s, pictures))
        if counts and (look := self._first_look):
            tracked = yield from (look.next_round() if time_s < _FIRST_LOOK_S else look.rest())
            self._first_look, is_needed = None if tracked else look, time_s >= _STALE_LOOK_S
            if tracked and not is_needed:
                return replace(tracked, observation=replace(tracked.observation, time_s=time_s))
        if not is_needed:
            return Tracked(Observation(time_s, present=frozenset(frames.frames if counts else ())), {})
        return (yield from self._look(time_s, pictures))

    def _look(self, time_s: float, pictures: Mapping[int, Picture]) -> Steps[Tracked]:
        states = self._pictures.step(time_s, pictures)
        images = usable_pictures(pictures, states)
        found = yield from self._patient.step(time_s, images, self._pose)
        self._pictures.note_patient(found)
        views = [
            with_camera_shift(seen, states.get(view), self._setup.cameras[view].size_px)
            for view, seen in enumerate(found)
        ]
        self._pose = self._triangulator.step(time_s, views)
        observation = Observation(
            time_s, views, frozenset(pictures), disagreements=self._patient.disagreements, states=states
        )
        return Tracked(observation, images if time_s <= TRIAL_LIMIT_S else {}, self._pose)

    def _decoded(self, frames: Mapping[int, Encoded], is_needed: bool) -> Steps[dict[int, Picture]]:
        """A JPEG that is not needed is left as it is. Video must be decoded for the frames after it."""
        if not is_needed:
            videos = {view: frame for view, frame in frames.items() if isinstance(frame, VideoFrame)}
            frames = {view: frame._replace(is_wanted=False) for view, frame in videos.items()}
        results = (yield list(frames.values())) if frames else []
        for view, result in zip(frames, results, strict=True):
            if isinstance(result, BadFrame):
                raise InputError(f"camera {self._setup.cameras[view].name!r}: {result.problem}.")
        return {view: picture for view, picture in zip(frames, results, strict=True) if picture is not None}

    def inspect(self, tracked: Tracked) -> Observation:
        """Adds the object and the grasp."""
        time_s, pose, item = tracked.observation.time_s, tracked.pose, self._setup.item
        if item.object is None or time_s > TRIAL_LIMIT_S or not tracked.observation.views:
            return tracked.observation
        grasp_logits = None
        if pose is not None and time_s >= self._grasp_due_s and item.object.grasp == "pads":
            self._grasp_due_s = time_s + _GRASP_PERIOD_S
            grasp_logits = read_grasp(self._setup, self._networks, tracked.images, pose)
        detection = self._objects.step(time_s, tracked.images, pose)
        return replace(tracked.observation, detection=detection, grasp_logits=grasp_logits)
