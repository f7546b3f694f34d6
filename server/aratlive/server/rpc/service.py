"""The AssessmentService: admits trials, and describes the server."""

import asyncio
from typing import Any

from grpc import StatusCode

from aratlive.models.errors import InputError
from aratlive.models.experts.bundle import Bundle
from aratlive.models.perception.detectors import Detectors
from aratlive.models.phases.placement import segmenter_on
from aratlive.models.pipeline import Trial
from aratlive.server import metrics
from aratlive.server.access.gate import Gate
from aratlive.server.engine.scheduler import Engine
from aratlive.server.engine.warm_up import warm_up
from aratlive.server.records.database import Database
from aratlive.server.records.session import Caller, Role
from aratlive.server.refusal import RETRY_SOON, Refusal
from aratlive.server.rpc import requests, responses
from aratlive.server.rpc.calls import Context, admitted, with_status
from aratlive.server.rpc.trial_store import TrialStore
from aratlive.server.rpc.trial_stream import Inbox, TrialStream
from aratlive.server.settings import Settings
from aratlive.v1 import assessment_pb2 as pb
from aratlive.v1.assessment_pb2_grpc import AssessmentServiceServicer

_MAY_ASSESS = (Role.DEVICE, Role.RATER, Role.ADMINISTRATOR)  # a blinded rater could learn the answer this way


class AssessmentService(AssessmentServiceServicer):
    def __init__(
        self, settings: Settings, detectors: Detectors, bundle: Bundle, database: Database, gate: Gate
    ) -> None:
        self._settings, self._limits, self._bundle, self._database, self._gate = (
            settings,
            settings.limits,
            bundle,
            database,
            gate,
        )
        self._detectors, self._segment = detectors, segmenter_on(detectors.backend, bundle)
        self._provenance = responses.provenance(bundle, detectors.backend.name)
        warm_up(detectors, bundle, self._segment)
        self.engine, self.draining = Engine(detectors), False

    async def Describe(self, request: pb.DescribeRequest, context: Context) -> pb.DescribeResponse:
        with with_status("Describe", context):
            caller = await admitted(self._gate, context, tuple(Role), or_guest=True)
            return responses.description(self._provenance, self._limits, self._detectors, caller)
        return pb.DescribeResponse()

    async def Assess(self, request_iterator: Any, context: Context) -> None:  # type: ignore[override]
        with with_status("Assess", context):
            caller = await admitted(self._gate, context, _MAY_ASSESS, or_guest=True)
            if self.draining:
                raise Refusal(StatusCode.UNAVAILABLE, "The server is shutting down.", RETRY_SOON)
            if self.engine.rooms >= self._limits.max_trials:
                details = f"The server is busy with its limit of {self._limits.max_trials} trials."
                raise Refusal(StatusCode.RESOURCE_EXHAUSTED, details, RETRY_SOON)
            self.engine.rooms += 1
            try:
                with metrics.TRIALS.track_inprogress():
                    await self._run_trial(context, caller)
            finally:
                self.engine.rooms -= 1

    async def _run_trial(self, context: Context, caller: Caller) -> None:
        inbox = Inbox(context, self._limits)
        if not (request := await inbox.next()).HasField("start"):
            raise InputError("The first message must be `start`.")
        start, store = request.start, None
        trial = Trial(
            requests.parse_start(start, self._limits), self._bundle, start.want_reels, self._segment
        )
        if start.unrecorded and start.visit_id:
            raise InputError("A trial of a visit cannot be unrecorded.")
        if not start.unrecorded:
            keeping = self._database, caller, start, self._bundle.digest, self._settings.data_dir
            store = await asyncio.to_thread(TrialStore, *keeping, self._limits.max_video_bytes)
        try:
            # The clock bounds a client that has stopped reading, too.
            async with asyncio.timeout(self._limits.max_stream_s):
                await TrialStream(
                    start, trial, store, self.engine, self._detectors.backend, self._limits
                ).run(inbox, context, self._provenance)
        except TimeoutError:
            raise Refusal(
                StatusCode.DEADLINE_EXCEEDED, f"The stream has lasted over {self._limits.max_stream_s:g} s."
            ) from None
        finally:
            if store:
                store.close()
