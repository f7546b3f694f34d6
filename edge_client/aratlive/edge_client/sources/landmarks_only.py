"""Tracks in the room, so that only points are sent and no pixel leaves it."""

from collections.abc import Callable, Iterator
from functools import partial

from aratlive.edge_client.sources.source import SideName, Source, Step
from aratlive.models.experts.bundle import Bundle
from aratlive.models.perception.detectors import Detectors
from aratlive.models.perception.frame_tracker import FrameSet, FrameTracker, Tracked
from aratlive.models.perception.observation import Observation
from aratlive.models.perception.trial_setup import TrialSetup
from aratlive.models.perception.view_state import ViewState
from aratlive.models.protocol.items import find_item
from aratlive.models.protocol.vocabulary import Side
from aratlive.models.runtime.bundle import Networks
from aratlive.models.runtime.network import Jpeg
from aratlive.v1 import assessment_pb2 as pb


def track(
    detectors: Detectors, frame_tracker: FrameTracker, setup: TrialSetup, frames: pb.FrameSet, first_s: float
) -> Tracked:
    jpegs = [Jpeg(frame.jpeg, setup.cameras[frame.camera].mirrored) for frame in frames.frames]
    images = dict(
        zip((frame.camera for frame in frames.frames), detectors.backend.decode(jpegs), strict=True)
    )
    return detectors.run(frame_tracker.track(FrameSet(round(frames.time_s - first_s, 5), images)))


class LandmarksOnly:
    def __init__(
        self, source: Source, item: str, side: SideName, detectors: Detectors, bundle: Networks
    ) -> None:
        self.cameras, self.task_completed = source.cameras, source.task_completed
        self._source, self._detectors = source, detectors
        self._setup = TrialSetup(find_item(item), Side(side), tuple(source.cameras))
        self._frame_tracker = FrameTracker(self._setup, bundle)

    def steps(self) -> Iterator[Step]:
        first_s = None
        for step in self._source.steps():
            if isinstance(step, pb.FrameSet):
                first_s = step.time_s if first_s is None else first_s
                seen = self._frame_tracker.inspect(
                    track(self._detectors, self._frame_tracker, self._setup, step, first_s)
                )
                yield point_set(seen)
            else:
                yield step


def point_set(seen: Observation) -> pb.PointSet:
    detection = seen.detection
    message = pb.PointSet(
        time_s=seen.time_s,
        object_at_home=bool(detection and detection.at_home),
        object_confirmed=bool(detection and detection.confirmed),
        grasp_logits=None if seen.grasp_logits is None else seen.grasp_logits.tolist(),
        disagreements=seen.disagreements,
        object_size_m=detection.size_m if detection else None,
        object_tilt_deg=detection.tilt_deg if detection else None,
    )
    for camera, found in enumerate(seen.views):
        view = message.views.add(camera=camera, no_frame=camera not in seen.present)
        if camera in seen.states:
            _describe(view, seen.states[camera])
        if found.body:
            view.body_px.extend(found.body.points_px.ravel().tolist())
            view.body_visibility.extend(found.body.visibility.tolist())
            view.body_shape_m.extend(found.body.shape_m.ravel().tolist())
        if found.hand:
            view.hand_px.extend(found.hand.points_px.ravel().tolist())
            view.hand_shape_m.extend(found.hand.shape_m.ravel().tolist())
        if detection:
            view.object_home_px.extend(map(float, detection.home_px.get(camera, ())))
            view.object_px.extend(map(float, detection.now_px.get(camera, ())))
    return message


def _describe(view: pb.ViewPoints, state: ViewState) -> None:
    if state.fault:
        view.fault = pb.PictureFault.Value(f"PICTURE_FAULT_{state.fault.name}")
        view.fault_duration_s = state.fault_duration_s
    if state.motion:
        (a, _, x_px), (b, _, y_px) = state.motion.matrix.tolist()
        view.camera_motion.extend([a, b, x_px, y_px])


def tracker(landmarks_only: bool) -> Callable[[Source, str, SideName], Source]:
    """Loads the networks now, so that the patient does not wait for them."""
    if not landmarks_only:
        return lambda source, item, side: source
    return partial(LandmarksOnly, detectors=Detectors.on("auto"), bundle=Bundle.load())
