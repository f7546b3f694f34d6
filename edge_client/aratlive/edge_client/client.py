"""The client library: streams a source to a server, yields the trial's events, and reads the records."""

import copy
import threading
import uuid
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Self, TypeVar

import cv2
import grpc

from aratlive.edge_client.access import Access
from aratlive.edge_client.sources.source import SideName, Source, Step
from aratlive.models.errors import AratliveError, InputError
from aratlive.models.geometry.camera import Camera
from aratlive.v1 import assessment_pb2 as pb
from aratlive.v1.assessment_pb2_grpc import AssessmentServiceStub
from aratlive.v1.records_pb2_grpc import RecordServiceStub

Request = TypeVar("Request")
Response = TypeVar("Response")

SIDES = {"left": pb.SIDE_LEFT, "right": pb.SIDE_RIGHT}
_CALL_TIMEOUT_S = 30.0
ERASURE_TIMEOUT_S = 1800.0  # video is deleted at a pace that leaves room for other writes
_Code = grpc.StatusCode
# A proxy may report a dead replica as CANCELLED, INTERNAL or UNKNOWN.
_PASSING = (
    _Code.UNAVAILABLE,
    _Code.CANCELLED,
    _Code.ABORTED,
    _Code.DEADLINE_EXCEEDED,
    _Code.INTERNAL,
    _Code.UNKNOWN,
)


class ServerError(AratliveError):
    """The server refused the call, failed, or could not be reached."""

    def __init__(self, error: grpc.RpcError, address: str) -> None:
        trailers = {entry.key: entry.value for entry in error.trailing_metadata() or ()}
        self.code, self.details = error.code(), error.details() or ""
        self.retry_after_s = int(trailers.get("grpc-retry-pushback-ms", 0)) / 1000
        self.retryable = self.code in _PASSING or self.retry_after_s > 0
        self.erased = "aratlive-erased" in trailers
        self.stale = "aratlive-stale" in trailers
        self.unreachable = self.code is _Code.UNAVAILABLE and not self.retry_after_s
        if self.unreachable:
            super().__init__(f"Cannot reach a server at {address}, or it went away: {self.details}")
        else:
            super().__init__(f"{self.details} ({self.code.name})")


class Client:
    """More than a few frame sets in flight would hide a growing delay in the transport's buffers."""

    def __init__(self, server: str | Access, max_in_flight: int = 8) -> None:
        self.access = Access.parse(server) if isinstance(server, str) else server
        self._channel, self._max_in_flight = self.access.channel(), max_in_flight
        self._stub, self.records = AssessmentServiceStub(self._channel), RecordServiceStub(self._channel)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._channel.close()

    def as_rater(self, name: str, blinded: bool = False) -> "Client":
        """Shares this client's connection. Blinding can be added but not removed."""
        other = copy.copy(self)
        other.access = self.access.model_copy(
            update={"rater": name, "blinded": blinded or self.access.blinded}
        )
        return other

    def call(
        self,
        method: "grpc.UnaryUnaryMultiCallable[Request, Response]",
        request: Request,
        timeout_s: float = _CALL_TIMEOUT_S,
    ) -> Response:
        """For example, `client.call(client.records.GetTrial, GetTrialRequest(trial_id=...))`."""
        try:
            return method(request, timeout=timeout_s, metadata=self.access.metadata())
        except grpc.RpcError as error:
            raise ServerError(error, self.access.address) from None

    def pages(
        self, method: "grpc.UnaryUnaryMultiCallable[Any, Response]", request: Any
    ) -> Iterator[Response]:
        while True:
            response: Any = self.call(method, request)
            yield response
            request.page.token = response.next_token
            if not response.next_token:
                return

    def describe(self, timeout_s: float = _CALL_TIMEOUT_S) -> pb.DescribeResponse:
        return self.call(self._stub.Describe, pb.DescribeRequest(), timeout_s)

    def describe_unless_away(self, timeout_s: float) -> pb.DescribeResponse | None:
        """A refusal, such as of the token, is still raised."""
        try:
            return self.describe(timeout_s)
        except ServerError as error:
            if error.retryable:
                return None
            raise

    def assess(
        self, source: Source, item: str, side: SideName, **options: Any
    ) -> Iterator[pb.AssessResponse]:
        """One try, with the options of `start_message`. `delivery.deliver` survives failures.

        Each event as it arrives; the last is the assessment. Leaving the loop early cancels the trial.
        """
        return self.stream(
            start_message(source, item, side, **options), source.steps(), source.task_completed
        )

    def stream(
        self, start: pb.Start, steps: Iterable[Step], on_completed: Callable[[], None]
    ) -> Iterator[pb.AssessResponse]:
        upload = _Upload(start, steps, self._max_in_flight)
        call = self._stub.Assess(upload.requests(), metadata=self.access.metadata())
        try:
            for event in call:
                if event.HasField("ack"):
                    upload.window.release()
                elif event.HasField("completed"):
                    on_completed()
                yield event
        except grpc.RpcError as error:
            raise upload.error or ServerError(error, self.access.address) from None
        finally:
            call.cancel()
            upload.abandon()


def start_message(
    source: Source,
    item: str,
    side: SideName,
    *,
    time_rule: pb.TimeRule.ValueType = pb.TIME_RULE_FIVE_SECONDS,
    visit_id: str = "",
    trial_id: str = "",
    record: bool = True,
    landmarks: bool = False,
    trajectories: bool = False,
    stage_times: bool = False,
    movement: bool = False,
    reels: bool = False,
) -> pb.Start:
    if side not in SIDES:
        raise InputError(f"The side must be 'left' or 'right', not {side!r}.")
    return pb.Start(
        item=item,
        side=SIDES[side],
        cameras=[camera_message(camera) for camera in source.cameras],
        time_rule=time_rule,
        visit_id=visit_id,
        trial_id=trial_id or str(uuid.uuid4()),
        unrecorded=not record,
        want_landmarks=landmarks,
        want_trajectories=trajectories,
        want_stage_times=stage_times,
        want_movement=movement,
        want_reels=reels,
    )


def as_request(step: Step) -> pb.AssessRequest:
    if isinstance(step, pb.End):
        return pb.AssessRequest(end=step)
    return pb.AssessRequest(frames=step) if isinstance(step, pb.FrameSet) else pb.AssessRequest(points=step)


class _Upload:
    """The sending half of a trial, which gRPC runs on a thread of its own."""

    def __init__(self, start: pb.Start, steps: Iterable[Step], max_in_flight: int) -> None:
        self._start, self._steps = start, steps
        self.window = threading.Semaphore(max_in_flight)
        self.error: Exception | None = None
        self._abandoned = False

    def abandon(self) -> None:
        self._abandoned = True
        self.window.release()

    def requests(self) -> Iterator[pb.AssessRequest]:
        yield pb.AssessRequest(start=self._start)
        try:
            for step in self._steps:
                self.window.acquire()
                if self._abandoned:
                    return
                yield as_request(step)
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
