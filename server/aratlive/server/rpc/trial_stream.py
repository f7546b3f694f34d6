"""One Assess stream: the order of its messages, from `start` to the stored result."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from grpc import StatusCode

from aratlive.models.errors import InputError
from aratlive.models.pipeline import FrameResult, Trial
from aratlive.models.runtime.network import Backend
from aratlive.models.stopwatch import Stopwatch
from aratlive.server import metrics
from aratlive.server.engine.scheduler import Engine
from aratlive.server.limits import Limits
from aratlive.server.refusal import Refusal
from aratlive.server.rpc import requests, responses
from aratlive.server.rpc.calls import Context
from aratlive.server.rpc.trial_store import TrialStore
from aratlive.v1 import assessment_pb2 as pb


class Inbox:
    def __init__(self, context: Context, limits: Limits) -> None:
        self._context, self._limits = context, limits

    async def next(self) -> pb.AssessRequest:
        try:
            async with asyncio.timeout(self._limits.idle_timeout_s):
                request = await self._context.read()
        except TimeoutError:
            details = f"Nothing arrived for {self._limits.idle_timeout_s:g} s, so the trial has no result."
            raise Refusal(StatusCode.DEADLINE_EXCEEDED, details) from None
        # A client that vanishes looks like one that has finished, so only `end` may end a trial.
        if not isinstance(request, pb.AssessRequest):
            raise Refusal(StatusCode.ABORTED, "The stream closed without `end`, so the trial has no result.")
        return request


@dataclass(frozen=True)
class _Step:
    request: pb.AssessRequest
    read_s: float
    measure: Callable[[], FrameResult]


class TrialStream:
    def __init__(
        self,
        start: pb.Start,
        trial: Trial,
        store: TrialStore | None,
        engine: Engine,
        backend: Backend,
        limits: Limits,
    ) -> None:
        self._start, self._trial, self._store, self._engine = start, trial, store, engine
        self._reader, self._stopwatch = requests.FrameReader(trial.setup, limits, backend), Stopwatch()
        self._steps: asyncio.Queue[_Step | pb.AssessRequest | Exception] = asyncio.Queue(1)

    async def run(self, inbox: Inbox, context: Context, provenance: pb.Provenance) -> None:
        tracking, count = asyncio.create_task(self._track(inbox)), 0
        try:
            while isinstance(step := await self._steps.get(), _Step):
                count += 1
                for response in await asyncio.to_thread(self._measure, step, count):
                    await context.write(response)
        finally:
            tracking.cancel()
        if isinstance(step, Exception):
            raise step
        for response in await asyncio.to_thread(self._finish, step, provenance):
            await context.write(response)

    async def _track(self, inbox: Inbox) -> None:
        """Reads, decodes and tracks frame sets, a step ahead of their measuring."""
        trial, kinds = self._trial, {"frames", "points"}
        try:
            while (kind := (request := await inbox.next()).WhichOneof("step")) in kinds:
                kinds, read_s = {str(kind)}, time.perf_counter()
                if kind == "points":
                    measure = partial(self._follow, request.points)
                else:
                    with self._stopwatch.timing("decode"):
                        frames = await asyncio.to_thread(self._reader.read, request.frames)
                    tracked = self._engine.track(trial.frame_tracker.track(frames), self._stopwatch)
                    measure = partial(trial.measure, await asyncio.wrap_future(tracked))
                await self._steps.put(_Step(request, read_s, measure))
            if kind != "end":
                raise InputError(
                    "After `start`, each message must be `frames` or `end`, or else `points` or `end`."
                )
            await self._steps.put(request)
        except Exception as error:
            await self._steps.put(error)

    def _follow(self, points: pb.PointSet) -> FrameResult:
        return self._trial.follow(self._reader.read_points(points))

    def _measure(self, step: _Step, count: int) -> list[pb.AssessResponse]:
        result = step.measure()
        ack = pb.Ack(frame_sets=count, time_s=result.observation.time_s)
        if self._store:
            self._store.note(step.request, ack.time_s)
        if self._start.want_landmarks:
            ack.views.extend(responses.landmarks(result.observation, self._trial.setup))
        if self._start.want_stage_times:
            for stage, total_s in (self._stopwatch.seconds | self._trial.stopwatch.seconds).items():
                ack.stage_times.add(stage=stage, total_s=total_s)
        metrics.FRAME_SET_SECONDS.observe(time.perf_counter() - step.read_s)
        return [*map(responses.event, result.events), pb.AssessResponse(ack=ack)]

    def _finish(self, end: pb.AssessRequest, provenance: pb.Provenance) -> list[pb.AssessResponse]:
        start, outcome = self._start, self._trial.finish(requests.is_interrupted(end.end))
        result, motion = (
            responses.assessment(outcome, self._trial.setup, provenance),
            responses.motion(outcome),
        )
        if self._store:
            self._store.note(end)
            result = self._store.store(result, motion)
        if start.want_trajectories and motion.HasField("trajectories"):
            result.trajectories.CopyFrom(motion.trajectories)
        result.movement.extend(motion.movement if start.want_movement else [])
        for view, reel in outcome.reels.items() if start.want_reels else ():
            result.reels.add(view=view, times_s=reel.times_s, jpegs=reel.jpegs)
        return [*map(responses.event, outcome.last_events), pb.AssessResponse(assessment=result)]
