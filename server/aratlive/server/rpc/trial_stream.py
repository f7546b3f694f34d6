"""One Assess stream: the order of its messages, from `start` to the stored result."""

import asyncio
import time
from functools import partial
from typing import NamedTuple

from grpc import StatusCode

from aratlive.models.errors import InputError
from aratlive.models.perception.frame_tracker import Tracked
from aratlive.models.pipeline import FrameResult, Trial
from aratlive.server import metrics
from aratlive.server.engine.scheduler import Engine, Room, Task
from aratlive.server.limits import Limits
from aratlive.server.refusal import Refusal
from aratlive.server.rpc import requests, responses
from aratlive.server.rpc.calls import Context
from aratlive.server.rpc.carried_points import CarriedPoints
from aratlive.server.rpc.trial_store import TrialStore
from aratlive.v1 import assessment_pb2 as pb

_READ_AHEAD = 2  # frame sets in the engine, so that one is tracked while the one before is measured


class Inbox:
    def __init__(self, context: Context, limits: Limits) -> None:
        self._context, self._limits = context, limits

    async def next(self) -> bytes:
        try:
            async with asyncio.timeout(self._limits.idle_timeout_s):
                message = await self._context.read()
        except TimeoutError:
            details = f"Nothing arrived for {self._limits.idle_timeout_s:g} s, so the trial has no result."
            raise Refusal(StatusCode.DEADLINE_EXCEEDED, details) from None
        # A client that vanishes looks like one that has finished, so only `end` may end a trial.
        if not isinstance(message, bytes):
            raise Refusal(StatusCode.ABORTED, "The stream closed without `end`, so the trial has no result.")
        return message


class _Answer(NamedTuple):
    messages: list[bytes]
    request: pb.AssessRequest
    time_s: float  # since the trial's start


class TrialStream:
    def __init__(
        self, start: pb.Start, trial: Trial, store: TrialStore | None, engine: Engine, limits: Limits
    ) -> None:
        self._start, self._trial, self._store, self._engine = start, trial, store, engine
        self._reader, self._carried = requests.FrameReader(trial.setup, limits), CarriedPoints()
        self._room, self._places = Room[_Answer | pb.End](), asyncio.Semaphore(_READ_AHEAD)
        self._acknowledged = 0

    async def run(self, inbox: Inbox, context: Context, provenance: pb.Provenance) -> None:
        reading, store = asyncio.create_task(self._read(inbox)), self._store
        try:
            while isinstance(answer := await self._room.results.get(), _Answer):
                if store and store.keeps_video and answer.request.HasField("frames"):
                    await asyncio.to_thread(store.keep_video, answer.request.frames, answer.time_s)
                for message in answer.messages:
                    await context.write(message)
                self._places.release()
        finally:
            reading.cancel()
            self._room.is_closed = True
        if isinstance(answer, Exception):
            raise answer
        for response in await asyncio.to_thread(self._finish, answer, provenance):
            await context.write(response.SerializeToString())

    async def _read(self, inbox: Inbox) -> None:
        """The end, or a failure, takes its turn behind the frame sets that came before it."""
        kinds = {"frames", "points"}
        try:
            while True:
                await self._places.acquire()
                request = pb.AssessRequest.FromString(message := await inbox.next())
                if self._store:
                    self._store.add_to_checksum(message)
                if (kind := request.WhichOneof("step")) not in kinds:
                    break
                kinds = {str(kind)}
                if kind == "frames":
                    self._engine.submit(self._room, self._step(request, time.perf_counter()))
                else:
                    self._room.results.put_nowait(self._follow(request, time.perf_counter()))
            if kind != "end":
                raise InputError(
                    "After `start`, each message must be `frames` or `end`, or else `points` or `end`."
                )
            self._engine.submit(self._room, _in_turn(request.end))
        except Exception as error:
            self._engine.submit(self._room, _in_turn(error))

    def _step(self, request: pb.AssessRequest, read_s: float) -> Task[_Answer | pb.End]:
        frames = self._reader.read(request.frames)
        try:
            tracked = yield from self._trial.frame_tracker.track(frames)
        except InputError as error:
            raise InputError(f"Frame set {self._reader.count}, {error}") from None
        return partial(self._measure, tracked, request, read_s)

    def _follow(self, request: pb.AssessRequest, read_s: float) -> _Answer:
        """Points wait for no device, and a second thread would only contend for the interpreter."""
        return self._answer(self._trial.follow(self._reader.read_points(request.points)), request, read_s)

    def _measure(self, tracked: Tracked, request: pb.AssessRequest, read_s: float) -> _Answer:
        return self._answer(self._trial.measure(tracked), request, read_s)

    def _answer(self, result: FrameResult, request: pb.AssessRequest, read_s: float) -> _Answer:
        self._acknowledged += 1
        response, time_s = pb.AssessResponse(), result.observation.time_s
        ack = response.ack
        ack.frame_sets, ack.time_s = self._acknowledged, time_s
        if self._start.want_landmarks:
            ack.views.extend(responses.landmarks(self._carried.shown(result.observation), self._trial.setup))
        if self._start.want_stage_times:
            for stage, total_s in (self._room.stopwatch.seconds | self._trial.stopwatch.seconds).items():
                ack.stage_times.add(stage=stage, total_s=total_s)
        metrics.FRAME_SET_SECONDS.observe(time.perf_counter() - read_s)
        messages = [one.SerializeToString() for one in (*map(responses.event, result.events), response)]
        return _Answer(messages, request, time_s)

    def _finish(self, end: pb.End, provenance: pb.Provenance) -> list[pb.AssessResponse]:
        start, outcome = self._start, self._trial.finish(requests.is_interrupted(end))
        result = responses.assessment(outcome, self._trial.setup, provenance)
        is_motion_wanted = self._store or start.want_trajectories or start.want_movement
        motion = responses.motion(outcome) if is_motion_wanted else pb.Assessment()
        if self._store:
            result = self._store.store(result, motion)
        if start.want_trajectories and motion.HasField("trajectories"):
            result.trajectories.CopyFrom(motion.trajectories)
        result.movement.extend(motion.movement if start.want_movement else [])
        for view, reel in outcome.reels.items() if start.want_reels else ():
            result.reels.add(view=view, times_s=reel.times_s, jpegs=reel.jpegs)
        return [*map(responses.event, outcome.last_events), pb.AssessResponse(assessment=result)]


def _in_turn(result: pb.End | Exception) -> Task[_Answer | pb.End]:
    """A task that needs nothing of the device."""
    yield from ()
    if isinstance(result, Exception):
        raise result
    return lambda: result
