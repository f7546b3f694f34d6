"""The AssessmentService: the order of a trial's messages, and what each failure is called."""

import asyncio
import logging
from collections.abc import AsyncIterator
from typing import Any

import grpc
from google.protobuf.message import DecodeError

from aratlive.models.errors import InputError, SetupError
from aratlive.models.pipeline import Trial
from aratlive.models.runtime.bundle import Bundle
from aratlive.models.watcher import Tracked
from aratlive.server import requests, responses
from aratlive.server.engine import Engine
from aratlive.server.limits import Limits
from aratlive.v1 import assessment_pb2 as pb
from aratlive.v1.assessment_pb2_grpc import AssessmentServiceServicer

log = logging.getLogger(__name__)

Context = grpc.aio.ServicerContext[Any, Any]


class _Refusal(Exception):
    def __init__(self, code: grpc.StatusCode, details: str) -> None:
        super().__init__(details)
        self.code = code


class AssessmentService(AssessmentServiceServicer):
    def __init__(self, engine: Engine, bundle: Bundle, backend_name: str, limits: Limits) -> None:
        self._engine, self._bundle, self._limits = engine, bundle, limits
        self._provenance = responses.provenance(bundle, backend_name)
        self._active_trials = 0

    async def Describe(self, request: pb.DescribeRequest, context: Context) -> pb.DescribeResponse:
        return responses.description(self._provenance, self._limits)

    async def Assess(self, request_iterator: Any, context: Context) -> AsyncIterator[pb.AssessResponse]:
        self._active_trials += 1
        try:
            if self._active_trials > self._limits.max_trials:
                details = f"The server is busy with its limit of {self._limits.max_trials} trials. Try again."
                raise _Refusal(grpc.StatusCode.RESOURCE_EXHAUSTED, details)
            async for response in self._run_trial(context):
                yield response
            return
        except _Refusal as refusal:
            code, details = refusal.code, str(refusal)
        except InputError as error:
            code, details = grpc.StatusCode.INVALID_ARGUMENT, str(error)
        except DecodeError:
            code, details = grpc.StatusCode.INVALID_ARGUMENT, "A message is not an AssessRequest."
        except SetupError as error:
            code, details = grpc.StatusCode.INTERNAL, str(error)
        except Exception:
            log.exception("A trial failed.")
            code, details = (
                grpc.StatusCode.INTERNAL,
                "The server failed on this trial; its log has the cause.",
            )
        finally:
            self._active_trials -= 1
        log.debug("A trial ended with %s: %s", code.name, details)
        context.set_code(code)
        context.set_details(details)

    async def _run_trial(self, context: Context) -> AsyncIterator[pb.AssessResponse]:
        request = await self._next_request(context)
        if not request.HasField("start"):
            raise InputError("The first message must be `start`.")
        start = request.start
        trial = Trial(requests.parse_start(start, self._limits), self._bundle, start.want_reels)
        queue: asyncio.Queue[Tracked | pb.End | Exception] = asyncio.Queue(1)
        tracking = asyncio.create_task(self._track(context, trial, queue))
        try:
            count = 0
            while isinstance(step := await queue.get(), Tracked):
                result, count = await asyncio.to_thread(trial.measure, step), count + 1
                for event in result.events:
                    yield responses.event(event)
                ack = pb.Ack(frame_sets=count, time_s=step.observation.time_s)
                if start.want_landmarks:
                    ack.views.extend(responses.landmarks(result.observation, trial.setup))
                if start.want_stage_times:
                    for stage, total_s in (trial.watcher.stopwatch.seconds | trial.stopwatch.seconds).items():
                        ack.stage_times.add(stage=stage, total_s=total_s)
                yield pb.AssessResponse(ack=ack)
        finally:
            tracking.cancel()
        if isinstance(step, Exception):
            raise step
        outcome = await asyncio.to_thread(trial.finish, requests.is_interrupted(step))
        for event in outcome.last_events:
            yield responses.event(event)
        yield responses.assessment(outcome, trial.setup, start, self._provenance)

    async def _track(
        self, context: Context, trial: Trial, queue: asyncio.Queue[Tracked | pb.End | Exception]
    ) -> None:
        """Reads, decodes and tracks frame sets, a step ahead of their measuring."""
        reader, stopwatch = requests.FrameReader(trial.setup, self._limits), trial.watcher.stopwatch
        try:
            while (request := await self._next_request(context)).HasField("frames"):
                with stopwatch.timing("decode"):
                    frames = await asyncio.to_thread(reader.read, request.frames)
                with stopwatch.timing("tracking and waiting"):
                    tracked = await self._engine.track(trial.watcher, frames)
                await queue.put(tracked)
            if not request.HasField("end"):
                raise InputError("After `start`, each message must be `frames` or `end`.")
            await queue.put(request.end)
        except Exception as error:
            await queue.put(error)

    async def _next_request(self, context: Context) -> pb.AssessRequest:
        try:
            async with asyncio.timeout(self._limits.idle_timeout_s):
                request = await context.read()
        except TimeoutError:
            details = f"Nothing arrived for {self._limits.idle_timeout_s:g} s, so the trial has no result."
            raise _Refusal(grpc.StatusCode.DEADLINE_EXCEEDED, details) from None
        # A client that vanishes looks like one that has finished, so only `end` may end a trial.
        if not isinstance(request, pb.AssessRequest):
            raise _Refusal(
                grpc.StatusCode.ABORTED, "The stream closed without `end`, so the trial has no result."
            )
        return request
