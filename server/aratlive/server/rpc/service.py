"""The AssessmentService: admits trials, and describes the server."""

import asyncio
from typing import Any

import grpc
from grpc import StatusCode

from aratlive.models.errors import InputError
from aratlive.models.experts.bundle import Bundle
from aratlive.models.pipeline import Trial
from aratlive.server import metrics
from aratlive.server.access.gate import Gate
from aratlive.server.admission import Admission
from aratlive.server.engine.device import Device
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

SERVICE_NAME = pb.DESCRIPTOR.services_by_name["AssessmentService"].full_name
_MAY_ASSESS = (Role.DEVICE, Role.RATER, Role.ADMINISTRATOR)  # a blinded rater could learn the answer this way


class AssessmentService:
    def __init__(
        self,
        settings: Settings,
        device: Device,
        bundle: Bundle,
        database: Database,
        gate: Gate,
        admission: Admission,
    ) -> None:
        self._settings, self._limits, self._bundle = settings, settings.limits, bundle
        self._database, self._gate, self._admission = database, gate, admission
        self._backend, self._provenance = device.facts, responses.provenance(bundle, device.facts.name)
        warm_up(device, bundle)
        self.engine, self.draining = Engine(device), False

    def handlers(self) -> grpc.GenericRpcHandler:
        """A stream's messages are left as bytes, which are what its checksum is of."""
        describe: Any = grpc.unary_unary_rpc_method_handler(
            self.Describe, pb.DescribeRequest.FromString, pb.DescribeResponse.SerializeToString
        )
        methods = {"Describe": describe, "Assess": grpc.stream_stream_rpc_method_handler(self.Assess)}
        return grpc.method_handlers_generic_handler(SERVICE_NAME, methods)

    async def Describe(self, request: pb.DescribeRequest, context: Context) -> pb.DescribeResponse:
        with with_status("Describe", context):
            caller = await admitted(self._gate, context, tuple(Role), or_guest=True)
            return responses.description(self._provenance, self._limits, self._backend, caller)
        return pb.DescribeResponse()

    async def Assess(self, request_iterator: Any, context: Context) -> None:
        with with_status("Assess", context):
            caller = await admitted(self._gate, context, _MAY_ASSESS, or_guest=True)
            if self.draining:
                raise Refusal(StatusCode.UNAVAILABLE, "The server is shutting down.", RETRY_SOON)
            with self._admission.place(), metrics.TRIALS.track_inprogress():
                await self._run_trial(context, caller)

    async def _run_trial(self, context: Context, caller: Caller) -> None:
        inbox = Inbox(context, self._limits)
        if not (request := pb.AssessRequest.FromString(await inbox.next())).HasField("start"):
            raise InputError("The first message must be `start`.")
        start, store = request.start, None
        trial = Trial(requests.parse_start(start, self._limits), self._bundle, start.want_reels)
        if start.unrecorded and start.visit_id:
            raise InputError("A trial of a visit cannot be unrecorded.")
        if not start.unrecorded:
            keeping = self._database, caller, start, self._bundle.digest, self._settings.data_dir
            store = await asyncio.to_thread(TrialStore, *keeping, self._limits.max_video_bytes)
        try:
            # The clock bounds a client that has stopped reading, too.
            async with asyncio.timeout(self._limits.max_stream_s):
                await TrialStream(start, trial, store, self.engine, self._limits).run(
                    inbox, context, self._provenance
                )
        except TimeoutError:
            raise Refusal(
                StatusCode.DEADLINE_EXCEEDED, f"The stream has lasted over {self._limits.max_stream_s:g} s."
            ) from None
        finally:
            if store:
                store.close()
