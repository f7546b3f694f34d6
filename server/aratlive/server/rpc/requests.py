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
from aratlive.models.runtime.network import Backend, CorruptJpeg, Jpeg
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
    """Decodes one trial's frame sets, in order."""

    def __init__(self, setup: TrialSetup, limits: Limits, backend: Backend) -> None:
        self._cameras, self._limits, self._backend = setup.cameras, limits, backend
        self._first_s, self._last_s = 0.0, -math.inf
        self.count = 0

    def read(self, message: pb.FrameSet) -> FrameSet:
        time_s = self._trial_time_s(message.time_s)
        jpegs: dict[int, Jpeg] = {}
        for frame in message.frames:
            if frame.camera >= len(self._cameras) or frame.camera in jpegs:
                raise InputError(f"Frame set {self.count} has an unknown or repeated camera, {frame.camera}.")
            jpegs[frame.camera] = self._checked(frame.jpeg, self._cameras[frame.camera])
        try:
            return FrameSet(time_s, dict(zip(jpegs, self._backend.decode(list(jpegs.values())), strict=True)))
        except CorruptJpeg as error:
            raise self._corrupt(self._cameras[list(jpegs)[error.index]], error) from error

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

    def _checked(self, jpeg: bytes, camera: Camera) -> Jpeg:
        """The header is read first, so that a small file cannot claim a huge picture."""
        try:
            height_px, width_px, *_ = simplejpeg.decode_jpeg_header(jpeg)
        except ValueError as error:
            raise self._corrupt(camera, error) from error
        if (width_px, height_px) != camera.size_px:
            raise InputError(
                f"Frame set {self.count}, camera {camera.name!r}: the frame is {width_px}x{height_px}, "
                f"not the declared {camera.size_px[0]}x{camera.size_px[1]}."
            )
        return Jpeg(jpeg, camera.mirrored)

    def _corrupt(self, camera: Camera, error: Exception) -> InputError:
        return InputError(f"Frame set {self.count}, camera {camera.name!r}: the JPEG is corrupt ({error}).")
