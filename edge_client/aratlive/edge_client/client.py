"""The client library: streams a source to a server and yields the trial's events."""

import threading
from collections.abc import Iterator
from typing import Literal, Self

import cv2
import grpc

from aratlive.edge_client.sources.source import Source
from aratlive.models.errors import AratliveError, InputError
from aratlive.models.geometry.camera import Camera
from aratlive.v1 import assessment_pb2 as pb
from aratlive.v1.assessment_pb2_grpc import AssessmentServiceStub

SideName = Literal["left", "right"]

_SIDES = {"left": pb.SIDE_LEFT, "right": pb.SIDE_RIGHT}
_MAX_IN_FLIGHT = 8  # frame sets; more would hide a growing delay in the transport's buffers
_DESCRIBE_TIMEOUT_S = 10.0
_CHANNEL_OPTIONS = [
    ("grpc.enable_http_proxy", 0),  # a proxy set for the web must not be sent patients' video
    ("grpc.max_receive_message_length", 64 * 2**20),
    # Pings notice a frozen server or a dead link. The server allows them at this rate.
    ("grpc.keepalive_time_ms", 10_000),
    ("grpc.http2.ping_timeout_ms", 10_000),
    ("grpc.http2.max_pings_without_data", 0),
]


class ServerError(AratliveError):
    """The server refused the trial, failed, or could not be reached. There is no result."""

    def __init__(self, code: grpc.StatusCode, message: str) -> None:
        super().__init__(message)
        self.code = code


class Client:
    def __init__(self, address: str) -> None:
        self._address = address
        self._channel = grpc.insecure_channel(address, options=_CHANNEL_OPTIONS)
        self._stub = AssessmentServiceStub(self._channel)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._channel.close()

    def describe(self) -> pb.DescribeResponse:
        try:
            return self._stub.Describe(pb.DescribeRequest(), timeout=_DESCRIBE_TIMEOUT_S)
        except grpc.RpcError as error:
            raise self._explained(error) from None

    def assess(
        self,
        source: Source,
        item: str,
        side: SideName,
        *,
        time_rule: pb.TimeRule.ValueType = pb.TIME_RULE_FIVE_SECONDS,
        landmarks: bool = False,
        trajectories: bool = False,
        stage_times: bool = False,
        movement: bool = False,
        reels: bool = False,
    ) -> Iterator[pb.AssessResponse]:
        """Each event as it arrives; the last is the assessment. Leaving the loop early cancels the trial."""
        if side not in _SIDES:
            raise InputError(f"The side must be 'left' or 'right', not {side!r}.")
        start = pb.Start(
            item=item,
            side=_SIDES[side],
            cameras=[camera_message(camera) for camera in source.cameras],
            want_landmarks=landmarks,
            time_rule=time_rule,
            want_trajectories=trajectories,
            want_stage_times=stage_times,
            want_movement=movement,
            want_reels=reels,
        )
        upload = _Upload(start, source)
        call = self._stub.Assess(upload.requests())
        try:
            for event in call:
                if event.HasField("ack"):
                    upload.window.release()
                elif event.HasField("completed"):
                    source.task_completed()
                yield event
        except grpc.RpcError as error:
            raise upload.error or self._explained(error) from None
        finally:
            call.cancel()
            upload.abandon()

    def _explained(self, error: grpc.RpcError) -> ServerError:
        code = error.code()
        if code is grpc.StatusCode.UNAVAILABLE:
            return ServerError(
                code, f"Cannot reach a server at {self._address}, or it went away: {error.details()}"
            )
        return ServerError(code, f"{error.details()} ({code.name})")


class _Upload:
    """The sending half of a trial, which gRPC runs on a thread of its own."""

    def __init__(self, start: pb.Start, source: Source) -> None:
        self._start, self._source = start, source
        self.window = threading.Semaphore(_MAX_IN_FLIGHT)
        self.error: Exception | None = None
        self._abandoned = False

    def abandon(self) -> None:
        self._abandoned = True
        self.window.release()

    def requests(self) -> Iterator[pb.AssessRequest]:
        yield pb.AssessRequest(start=self._start)
        try:
            for step in self._source.steps():
                self.window.acquire()
                if self._abandoned:
                    return
                yield (
                    pb.AssessRequest(end=step) if isinstance(step, pb.End) else pb.AssessRequest(frames=step)
                )
        except Exception as error:
            # Closing without `end` leaves the trial with no result. The caller's thread raises this.
            self.error = error


def camera_message(camera: Camera) -> pb.Camera:
    calibration = pb.Calibration(
        matrix_px=camera.matrix.ravel().tolist(),
        distortions=camera.distortions.tolist(),
        rotation_rad=cv2.Rodrigues(camera.rotation)[0].ravel().tolist(),
        translation_m=camera.translation_m.tolist(),
        fisheye=camera.fisheye,
    )
    width_px, height_px = camera.size_px
    return pb.Camera(
        name=camera.name,
        width_px=width_px,
        height_px=height_px,
        mirrored=camera.mirrored,
        calibration=calibration if camera.calibrated else None,
    )
