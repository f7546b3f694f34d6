"""Checks a client's messages and turns them into the pipeline's records."""

import math
from dataclasses import replace

import simplejpeg

from aratlive.models.errors import InputError
from aratlive.models.geometry.calibration import calibrated_camera, check_rig
from aratlive.models.geometry.camera import Camera
from aratlive.models.perception.frame_tracker import FrameSet
from aratlive.models.perception.observation import Observation
from aratlive.models.perception.trial_setup import TrialSetup
from aratlive.models.protocol.items import find_item
from aratlive.models.protocol.vocabulary import TimeRule
from aratlive.models.runtime.frames import (
    Encoded,
    Jpeg,
    VideoFrame,
    VideoStream,
    corrupt_jpeg,
    encoded_frame,
    without_padding,
)
from aratlive.server.limits import Limits
from aratlive.server.records.sheets import SIDES
from aratlive.server.rpc.points import parse_points
from aratlive.v1 import assessment_pb2 as pb

_TIME_RULES = {
    pb.TIME_RULE_UNSPECIFIED: TimeRule.FIVE_SECONDS,
    pb.TIME_RULE_FIVE_SECONDS: TimeRule.FIVE_SECONDS,
    pb.TIME_RULE_NORMS: TimeRule.NORMS,
}
_MAX_NAME_CHARACTERS = 64
_MIN_SIDE_PX = 32
_MAX_PACKETS, _MAX_PACKET_TIME_S = 128, 1e12


def parse_start(start: pb.Start, limits: Limits) -> TrialSetup:
    item = find_item(start.item)
    if start.side not in SIDES:
        raise InputError("The side must be SIDE_LEFT or SIDE_RIGHT.")
    if start.time_rule not in _TIME_RULES:
        raise InputError(f"Unknown time rule {start.time_rule}.")
    if not 1 <= len(start.cameras) <= limits.max_cameras:
        raise InputError(f"A trial needs 1 to {limits.max_cameras} cameras, not {len(start.cameras)}.")
    cameras = tuple(
        replace(_parse_camera(camera, limits), mirrored=camera.mirrored) for camera in start.cameras
    )
    check_rig(cameras)
    return TrialSetup(item, SIDES[start.side], cameras, _TIME_RULES[start.time_rule])


def _parse_camera(camera: pb.Camera, limits: Limits) -> Camera:
    if not (0 < len(camera.name) <= _MAX_NAME_CHARACTERS and camera.name.isprintable()):
        raise InputError(f"Each camera needs a name of 1 to {_MAX_NAME_CHARACTERS} printable characters.")
    size_px = (camera.width_px, camera.height_px)
    if min(size_px) < _MIN_SIDE_PX or math.prod(size_px) > limits.max_frame_pixels:
        raise InputError(
            f"Camera {camera.name!r} is {size_px[0]}x{size_px[1]}. A frame must be at least {_MIN_SIDE_PX} "
            f"pixels each way and at most {limits.max_frame_pixels} pixels in all."
        )
    if not camera.HasField("calibration"):
        return Camera.uncalibrated(camera.name, size_px)
    given = camera.calibration
    return calibrated_camera(
        camera.name,
        size_px,
        given.matrix_px,
        given.distortions,
        given.rotation_rad,
        given.translation_m,
        given.fisheye,
    )


def is_interrupted(end: pb.End) -> bool:
    if end.reason not in (pb.END_REASON_ATTEMPT_OVER, pb.END_REASON_INTERRUPTED):
        raise InputError("The end message needs a reason: attempt over, or interrupted.")
    return end.reason == pb.END_REASON_INTERRUPTED


class FrameReader:
    """Checks one trial's frame sets, in order, as far as that can be done without decoding them."""

    def __init__(self, setup: TrialSetup, limits: Limits) -> None:
        self._cameras, self._limits = setup.cameras, limits
        self._streams = [VideoStream(camera.size_px) for camera in setup.cameras]
        self._packet_counts = [0] * len(setup.cameras)
        self._first_s, self._last_s = 0.0, -math.inf
        self.count = 0

    def read(self, message: pb.FrameSet) -> FrameSet:
        time_s = self._trial_time_s(message.time_s)
        frames: dict[int, Encoded] = {}
        for frame in message.frames:
            if (view := frame.camera) >= len(self._cameras) or view in frames:
                raise InputError(f"Frame set {self.count} has an unknown or repeated camera, {view}.")
            camera = self._cameras[view]
            frames[view] = encoded = encoded_frame(frame, self._streams[view], camera.mirrored)
            if isinstance(encoded, Jpeg):
                problem = _jpeg_problem(encoded.data, camera)
            elif frame.jpeg:
                problem = "the frame is both a JPEG and video"
            else:
                self._packet_counts[view] += len(encoded.packets)
                problem = self._video_problem(encoded, self._packet_counts[view], time_s)
            if problem:
                raise InputError(f"Frame set {self.count}, camera {camera.name!r}: {problem}.")
        return FrameSet(time_s, frames)

    def read_points(self, message: pb.PointSet) -> Observation:
        time_s = self._trial_time_s(message.time_s)
        try:
            return parse_points(message, time_s, self._cameras)
        except InputError as error:
            raise InputError(f"Point set {self.count}: {error}") from None

    def _trial_time_s(self, time_s: float) -> float:
        self.count += 1
        if not math.isfinite(time_s):
            raise InputError(f"Frame set {self.count} has a time of {time_s}.")
        if time_s <= self._last_s:
            raise InputError(
                f"Time must run forwards: frame set {self.count} is at {time_s:.3f} s, "
                f"after one at {self._last_s:.3f} s."
            )
        if self.count == 1:
            self._first_s = time_s
        self._last_s = time_s
        # Rounded, so that the result does not depend on the origin of the client's clock.
        elapsed_s = round(time_s - self._first_s, 5)
        if not elapsed_s <= self._limits.max_stream_s:
            raise InputError(
                f"The stream is over {self._limits.max_stream_s:g} s long. Send one trial, in seconds."
            )
        if self.count > self._limits.max_frame_rate_hz * (elapsed_s + 1):
            raise InputError(
                f"The timestamps give over {self._limits.max_frame_rate_hz} frame sets a second."
            )
        return elapsed_s

    def _video_problem(self, frame: VideoFrame, packets_so_far: int, elapsed_s: float) -> str | None:
        if len(frame.packets) > _MAX_PACKETS:
            return f"the frame has over {_MAX_PACKETS} packets"
        if packets_so_far > self._limits.max_frame_rate_hz * (elapsed_s + 1):
            return f"the stream has over {self._limits.max_frame_rate_hz} packets a second"
        times_s = [frame.picture_time_s, *(time_s for _, time_s in frame.packets)]
        if not all(abs(time_s) < _MAX_PACKET_TIME_S for time_s in times_s):
            return f"a packet's time is not a number of seconds under {_MAX_PACKET_TIME_S:g}"
        return None


def _jpeg_problem(jpeg: bytes, camera: Camera) -> str | None:
    """The header is read first, so that a small file cannot claim a huge picture."""
    try:
        height_px, width_px, *_ = simplejpeg.decode_jpeg_header(jpeg)
        if (width_px, height_px) == camera.size_px:
            without_padding(jpeg)  # a frame that the tracker does not need is never decoded
            return None
    except ValueError as error:
        return corrupt_jpeg(error).problem
    return f"the frame is {width_px}x{height_px}, not the declared {camera.size_px[0]}x{camera.size_px[1]}"
