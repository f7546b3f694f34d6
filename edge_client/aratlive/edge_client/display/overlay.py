"""Writes a trial's views side by side, with the landmarks and phases drawn on them."""

from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from aratlive.edge_client.display.terminal import PHASE_TITLES, headline, score_text
from aratlive.edge_client.sources.source import Source, Step
from aratlive.models.arrays import Pixels
from aratlive.models.errors import InputError
from aratlive.models.folders import private_draft
from aratlive.models.geometry.camera import Camera
from aratlive.models.perception.landmarks import HAND_BONES, UPPER_BODY_BONES
from aratlive.models.protocol.items import TRIAL_LIMIT_S
from aratlive.models.runtime.decoding import decode_on_host
from aratlive.models.runtime.frames import VideoStream, encoded_frame
from aratlive.v1 import assessment_pb2 as pb

_VIEW_HEIGHT_PX, _CAPTION_HEIGHT_PX, _MIN_WIDTH_PX = 480, 72, 640
_BODY_HOLD_S = 0.25  # the body network runs 5 to 10 times a second
_BODY_RGB, _HAND_RGB, _OBJECT_RGB, _TEXT_RGB = (255, 255, 255), (0, 230, 120), (255, 60, 200), (240, 240, 240)
_PHASE_RGB = {
    pb.PHASE_IP: (86, 180, 233),
    pb.PHASE_T: (240, 228, 66),
    pb.PHASE_MTR: (230, 159, 0),
    pb.PHASE_PR: (0, 158, 115),
}


class Overlay:
    """Stands in for a source and keeps its frames, because the phases are final only at the end."""

    def __init__(self, source: Source, path: Path) -> None:
        if path.suffix.lower() != ".mp4" or not path.parent.is_dir():
            raise InputError(f"The overlay {path} must be an .mp4 file in a folder that exists.")
        self._source, self._path = source, path
        self._frame_sets: list[pb.FrameSet] = []

    @property
    def cameras(self) -> Sequence[Camera]:
        return self._source.cameras

    def task_completed(self) -> None:
        self._source.task_completed()

    def steps(self) -> Iterator[Step]:
        for step in self._source.steps():
            kept = self._frame_sets
            if isinstance(step, pb.FrameSet) and (not kept or step.time_s - kept[0].time_s <= TRIAL_LIMIT_S):
                kept.append(step)
            yield step

    def drawing(self, events: Iterable[pb.AssessResponse]) -> Iterator[pb.AssessResponse]:
        """Passes the events on, then writes the video."""
        acks = []
        for event in events:
            yield event
            if event.HasField("ack"):
                acks.append(event.ack)
            elif event.HasField("assessment") and acks:
                self._write(acks[: len(self._frame_sets)], event.assessment)

    def _write(self, acks: list[pb.Ack], assessment: pb.Assessment) -> None:
        scales = [_VIEW_HEIGHT_PX / camera.size_px[1] for camera in self.cameras]
        widths_px = [
            2 * max(round(c.size_px[0] * scale / 2), 1) for c, scale in zip(self.cameras, scales, strict=True)
        ]
        lefts_px = np.cumsum([0, *widths_px]).tolist()
        canvas = np.zeros(
            (_VIEW_HEIGHT_PX + _CAPTION_HEIGHT_PX, max(lefts_px[-1], _MIN_WIDTH_PX), 3), np.uint8
        )
        streams = [VideoStream(camera.size_px) for camera in self.cameras]
        bodies: dict[int, tuple[float, Sequence[pb.Point]]] = {}
        with (
            private_draft(self._path.resolve()) as draft,
            av.open(str(draft), "w", format="mp4") as container,
        ):
            stream = container.add_stream("libx264", rate=30, options={"preset": "veryfast", "crf": "23"})
            stream.height, stream.width = canvas.shape[:2]
            stream.codec_context.time_base = Fraction(1, 1000)
            for frame_set, ack in zip(self._frame_sets, acks, strict=True):
                for frame in frame_set.frames:
                    view = frame.camera
                    if not isinstance(
                        pixels := decode_on_host(encoded_frame(frame, streams[view])), np.ndarray
                    ):
                        continue
                    seen = ack.views[view] if ack.views else pb.ViewLandmarks()
                    if seen.body:
                        bodies[view] = ack.time_s, seen.body
                    body_s, body = bodies.get(view, (0.0, ()))
                    image = cv2.resize(pixels, (widths_px[view], _VIEW_HEIGHT_PX))
                    tile = np.asarray(image, np.uint8)
                    _draw_landmarks(
                        tile, body if ack.time_s - body_s < _BODY_HOLD_S else (), seen, scales[view]
                    )
                    canvas[:_VIEW_HEIGHT_PX, lefts_px[view] : lefts_px[view + 1]] = tile
                _draw_caption(canvas[_VIEW_HEIGHT_PX:], ack.time_s, acks[-1].time_s, assessment)
                picture = av.VideoFrame.from_ndarray(canvas, format="rgb24")
                picture.pts, picture.time_base = round(1000 * ack.time_s), Fraction(1, 1000)
                container.mux(stream.encode(picture))
            container.mux(stream.encode())


def _draw_landmarks(image: Pixels, body: Sequence[pb.Point], seen: pb.ViewLandmarks, scale: float) -> None:
    def at(point: pb.Point) -> tuple[int, int]:
        return round(point.x_px * scale), round(point.y_px * scale)

    for points, bones, colour in ((body, UPPER_BODY_BONES, _BODY_RGB), (seen.hand, HAND_BONES, _HAND_RGB)):
        for a, b in bones if points else ():
            if min(points[a].visibility, points[b].visibility) > 0.5:
                cv2.line(image, at(points[a]), at(points[b]), colour, 2, cv2.LINE_AA)
    if seen.HasField("object"):
        cv2.circle(image, at(seen.object), 14, _OBJECT_RGB, 2, cv2.LINE_AA)


def _draw_caption(strip: Pixels, time_s: float, duration_s: float, assessment: pb.Assessment) -> None:
    def x_px(at_s: float) -> int:
        return round(12 + (len(strip[0]) - 24) * at_s / max(duration_s, 1e-3))

    strip[:] = 24
    cv2.rectangle(strip, (x_px(0), 44), (x_px(duration_s), 60), (70, 70, 70), -1)
    caption = headline(assessment) if time_s >= max((p.end_s for p in assessment.phases), default=0) else ""
    for phase in assessment.phases:
        if phase.occurrence:
            cv2.rectangle(
                strip, (x_px(phase.start_s), 44), (x_px(phase.end_s), 60), _PHASE_RGB[phase.phase], -1
            )
        if phase.start_s <= time_s < phase.end_s:
            estimate = phase.estimate
            caption = (
                f"{PHASE_TITLES[phase.phase]}: score {score_text(estimate)}, entropy {estimate.entropy:.2f}"
            )
    cv2.line(strip, (x_px(time_s), 39), (x_px(time_s), 65), _TEXT_RGB, 2)
    cv2.putText(
        strip,
        f"{time_s:.2f} s   {caption}",
        (12, 27),
        cv2.FONT_HERSHEY_SIMPLEX,
        0.65,
        _TEXT_RGB,
        1,
        cv2.LINE_AA,
    )
