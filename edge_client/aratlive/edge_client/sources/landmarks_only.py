"""Tracks in the room, so that only points are sent and no pixel leaves it."""

from collections.abc import Iterator

from aratlive.edge_client.sources.source import SideName, Source, Step
from aratlive.models.perception.detectors import Detectors
from aratlive.models.perception.frame_tracker import FrameSet, FrameTracker, Tracked
from aratlive.models.perception.observation import Observation
from aratlive.models.perception.trial_setup import TrialSetup
from aratlive.models.perception.view_state import ViewState
from aratlive.models.protocol.items import find_item
from aratlive.models.protocol.vocabulary import Side
from aratlive.models.runtime.bundle import Networks
from aratlive.models.runtime.frames import VideoStream, encoded_frame
from aratlive.v1 import assessment_pb2 as pb


class LocalTracker:
    """One trial's frame sets, tracked on this machine."""

    def __init__(self, setup: TrialSetup, detectors: Detectors, networks: Networks) -> None:
        self._cameras, self._detectors = setup.cameras, detectors
        self._streams = [VideoStream(camera.size_px) for camera in setup.cameras]
        self.frame_tracker = FrameTracker(setup, networks)
        self._first_s: float | None = None

    def track(self, frame_set: pb.FrameSet) -> Tracked:
        self._first_s = frame_set.time_s if self._first_s is None else self._first_s
        frames = {
            frame.camera: encoded_frame(
                frame, self._streams[frame.camera], self._cameras[frame.camera].mirrored
            )
            for frame in frame_set.frames
        }
        time_s = round(frame_set.time_s - self._first_s, 5)
        return self._detectors.run(self.frame_tracker.track(FrameSet(time_s, frames)))


class LandmarksOnly:
    def __init__(
        self, source: Source, item: str, side: SideName, detectors: Detectors, bundle: Networks
    ) -> None:
        self.cameras, self.task_completed = source.cameras, source.task_completed
        self._source = source
        setup = TrialSetup(find_item(item), Side(side), tuple(source.cameras))
        self._tracker = LocalTracker(setup, detectors, bundle)

    def steps(self) -> Iterator[Step]:
        for step in self._source.steps():
            if isinstance(step, pb.FrameSet):
                yield point_set(self._tracker.frame_tracker.inspect(self._tracker.track(step)))
            else:
                yield step


def point_set(seen: Observation) -> pb.PointSet:
    detection = seen.detection
    message = pb.PointSet(
        time_s=seen.time_s,
        unread_cameras=[] if seen.views else sorted(seen.present),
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
