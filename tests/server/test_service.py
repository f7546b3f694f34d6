"""The wire contract, through a real server."""

import asyncio
import dataclasses
import json
import math
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import grpc
import numpy as np
import psutil
import pytest
from google.protobuf.json_format import MessageToJson
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase

from aratlive.edge_client.client import Client, ServerError, camera_message
from aratlive.edge_client.sources.recording import Recording
from aratlive.models.protocol.reasons import ReasonCode
from aratlive.models.protocol.topics import Topic
from aratlive.models.runtime.frames import encode_jpeg
from aratlive.server.app import SERVICE_NAME, serving
from aratlive.server.limits import Limits
from aratlive.server.records.database import Database
from aratlive.server.settings import Settings
from aratlive.v1 import assessment_pb2 as pb
from aratlive.v1.assessment_pb2_grpc import AssessmentServiceStub
from tests.deployment import Server, wait_for
from tests.support import RENDERED, Scripted, black_trial, camera_at, reason_codes, refusal, send, without_id

CAMERA = pb.Camera(name="side", width_px=64, height_px=48)
BLACK = encode_jpeg(np.zeros((48, 64, 3), np.uint8), "RGB")
NOISE = encode_jpeg(np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8), "RGB")
END = pb.AssessRequest(end=pb.End(reason=pb.END_REASON_ATTEMPT_OVER))
CALIBRATED = camera_message(camera_at([2, 0, 0]))
Code = grpc.StatusCode


def start(item="block-5cm", side=pb.SIDE_LEFT, cameras=(CAMERA,)):
    return pb.AssessRequest(start=pb.Start(item=item, side=side, cameras=cameras))


def frames(time_s, jpeg=BLACK, camera=0):
    return pb.AssessRequest(frames=pb.FrameSet(time_s=time_s, frames=[pb.Frame(camera=camera, jpeg=jpeg)]))


def recalibrated(**changes):
    camera = camera_at([2, 0, 0], "other")
    return camera_message(dataclasses.replace(camera, **changes))


def converse(address, requests):
    """The events, the status and its details."""
    events = []
    with grpc.insecure_channel(address) as channel:
        call = AssessmentServiceStub(channel).Assess(iter(requests), timeout=60)
        try:
            for event in call:
                events.append(event)
        except grpc.RpcError:
            assert not any(event.HasField("assessment") for event in events)
        return events, call.code(), call.details()


@pytest.mark.parametrize(
    ("requests", "cause"),
    [
        ([frames(0)], "first message must be `start`"),
        ([start(), start()], "`frames` or `end`"),
        ([start(), pb.AssessRequest()], "`frames` or `end`"),
        ([start(item="juggling")], "Unknown item 'juggling'"),
        ([pb.AssessRequest(start=pb.Start(item="ball", side=pb.SIDE_LEFT, time_rule=9))], "time rule"),
        ([start(side=pb.SIDE_UNSPECIFIED)], "side"),
        ([start(cameras=[])], "1 to 6 cameras"),
        ([start(cameras=[CAMERA, CAMERA])], "Two cameras are named"),
        ([start(cameras=[CAMERA, CALIBRATED])], "Calibrate all or none"),
        ([start(cameras=[pb.Camera(name="huge", width_px=60000, height_px=60000)])], "60000x60000"),
        ([start(cameras=[recalibrated(translation_m=np.array([0, math.nan, 0]))])], "translation"),
        ([start(cameras=[recalibrated(matrix=np.zeros((3, 3)))])], "matrix"),
        ([start(cameras=[CALIBRATED, recalibrated(translation_m=np.array([0, 0, 2000.0]))])], "in metres"),
        ([start(), frames(0, b"not a picture")], "camera 'side': the JPEG is corrupt"),
        ([start(), frames(0, b"")], "the JPEG is corrupt"),
        ([start(), frames(0, NOISE[: len(NOISE) // 2])], "the JPEG is corrupt"),
        ([start(), frames(0, encode_jpeg(np.zeros((64, 64, 3), np.uint8), "RGB"))], "not the declared 64x48"),
        ([start(), frames(0, camera=1)], "unknown or repeated camera"),
        ([start(), frames(1), frames(0.9)], "Time must run forwards"),
        ([start(), frames(1), frames(1)], "Time must run forwards"),
        ([start(), frames(math.nan)], "time of nan"),
        ([start(), frames(0), frames(33_000)], "over 600 s"),
        ([start(), *(frames(index * 1e-5) for index in range(300))], "frame sets a second"),
        ([start(), frames(0), pb.AssessRequest(end=pb.End())], "needs a reason"),
    ],
)
def test_bad_input_is_refused_with_its_cause(server, requests, cause):
    _, code, details = converse(server, [*requests, END])
    assert code is Code.INVALID_ARGUMENT
    assert cause in details


def test_bytes_that_are_no_request_are_refused(server):
    with grpc.insecure_channel(server) as channel, pytest.raises(grpc.RpcError) as raised:
        list(channel.stream_stream(f"/{SERVICE_NAME}/Assess")(iter([b"\xff\xff\xff"]), timeout=10))
    assert raised.value.code() is Code.INVALID_ARGUMENT


def test_an_oversized_message_is_refused(server):
    _, code, _ = converse(server, [start(), frames(0, bytes(Limits.max_message_bytes + 1)), END])
    assert code is Code.RESOURCE_EXHAUSTED


def test_a_stream_without_an_end_has_no_result(server):
    events, code, _ = converse(server, [start(), frames(0)])
    assert code is Code.ABORTED
    assert [event.ack.frame_sets for event in events] == [1]


@pytest.mark.parametrize("count", [0, 1, 90])
def test_black_frames_are_deferred_not_scored_0(server, count):
    events, _, _ = converse(server, [start(), *(frames(index / 30) for index in range(count)), END])
    assessment = events[-1].assessment
    assert assessment.status == pb.STATUS_DEFERRED
    assert not assessment.task.HasField("score")
    assert assessment.task.entropy == pytest.approx(1)
    assert not assessment.phases
    assert "PATIENT_NOT_SEEN" in reason_codes(assessment)


def test_time_runs_out_at_60_s(server):
    events, code, _ = converse(server, [start(), *(frames(1000 + 10.5 * index) for index in range(9)), END])
    assert code is Code.OK
    assert [event.completed for event in events if event.HasField("completed")] == [
        pb.Completed(time_s=60, timed_out=True)
    ]
    assert sum(event.HasField("ack") for event in events) == 9


def test_an_interrupted_trial_is_deferred(client):
    recording = Recording(RENDERED["normal"])
    source = Scripted(recording.cameras, list(recording.frame_sets())[:85], pb.END_REASON_INTERRUPTED)
    assessment = list(client.assess(source, "block-5cm", "right"))[-1].assessment
    assert assessment.status == pb.STATUS_DEFERRED
    assert "INTERRUPTED" in reason_codes(assessment)


def test_results_do_not_depend_on_the_trials_beside_them(server, client, rendered_events):
    def score(name):
        return list(client.assess(Recording(RENDERED[name]), "block-5cm", "right", record=False))

    def vanish():
        events = client.assess(Recording(RENDERED["slow"]), "block-5cm", "right")
        assert [next(events).ack.frame_sets for _ in range(10)][-1] == 10
        events.close()

    names = ["normal", "lift-only"]
    alone = [rendered_events(name) for name in names]
    with ThreadPoolExecutor(3) as pool:
        crowded, vanished = pool.map(score, names), pool.submit(vanish)
        assert converse(server, [start(), frames(0), frames(1, b"corrupt")])[1] is Code.INVALID_ARGUMENT
        assert list(crowded) == alone
        vanished.result()


def test_a_silent_client_loses_its_place_to_the_next(detectors, bundle, tmp_path):
    def talk(address):
        done = threading.Event()

        def silent():
            yield from (start(), frames(0))
            done.wait(30)

        with grpc.insecure_channel(address) as channel:
            first = AssessmentServiceStub(channel).Assess(silent())
            assert next(first).HasField("ack")
            with Client(address) as second, pytest.raises(ServerError) as busy:
                send(second, black_trial())
            while_busy = busy.value.code, busy.value.retryable
            first_code = first.code()
            done.set()
        return while_busy, first_code, converse(address, [start(), END])[1]

    async def scenario():
        settings = Settings("127.0.0.1:0", tmp_path, limits=Limits(max_trials=1, idle_timeout_s=2))
        async with serving(settings, detectors, bundle, Database(tmp_path)) as address:
            return await asyncio.to_thread(talk, address)

    assert asyncio.run(scenario()) == ((Code.RESOURCE_EXHAUSTED, True), Code.DEADLINE_EXCEEDED, Code.OK)


def test_a_stream_that_trickles_for_too_long_is_ended(detectors, bundle, tmp_path):
    def trickle():
        yield start()
        for index in range(300):
            yield frames(index / 200)
            time.sleep(0.1)

    async def scenario():
        settings = Settings("127.0.0.1:0", tmp_path, limits=Limits(max_stream_s=1))
        async with serving(settings, detectors, bundle, Database(tmp_path)) as address:
            return await asyncio.to_thread(converse, address, trickle())

    assert asyncio.run(scenario())[1:] == (Code.DEADLINE_EXCEEDED, "The stream has lasted over 1 s.")


@pytest.mark.parametrize("name", ["normal", "lift-only"])
def test_landmarks_alone_give_what_the_pictures_give(client, rendered_events, points, name):
    by_pictures = json.loads(
        MessageToJson(rendered_events(name)[-1].assessment),
        parse_float=lambda text: pytest.approx(float(text), rel=0, abs=1e-6),
    )
    assert json.loads(MessageToJson(without_id(send(client, points(name))))) == by_pictures


def test_a_body_that_is_seen_only_once_is_deferred(client, points):
    opening, steps = points("normal")
    once = [steps[0], next(step for step in steps[40:] if step.views and step.views[0].body_px), steps[-1]]
    assert send(client, (opening, once), item="pour").status == pb.STATUS_DEFERRED


def test_a_camera_that_fell_silent_and_a_low_frame_rate_are_reported(client):
    opening, steps = black_trial(40)
    opening.cameras.add(name="top", width_px=64, height_px=48)
    for step in steps[:5] + steps[30:-1]:
        step.frames.add(camera=1, jpeg=BLACK)
    assessment = send(client, (opening, steps[::2]))
    assert "Camera 'top' sent nothing from 0.1 to 1.0 s." in [reason.text for reason in assessment.reasons]
    assert (assessment.frame_rate_hz, "LOW_FRAME_RATE" in reason_codes(assessment)) == (
        pytest.approx(15, abs=0.1),
        True,
    )


def test_sigterm_lets_a_trial_finish_and_refuses_new_ones(tmp_path):
    (opening, steps), go_on = black_trial(), threading.Event()

    def held():
        yield steps[0]
        go_on.wait(30)
        yield from steps[1:]

    with (
        Server(tmp_path) as server,
        Client(server.address) as client,
        grpc.insecure_channel(server.address) as channel,
    ):
        events, check = (
            client.stream(opening, held(), lambda: None),
            health_pb2_grpc.HealthStub(channel).Check,
        )
        assert next(events).HasField("ack")
        server.process.terminate()
        wait_for(
            lambda: (
                check(health_pb2.HealthCheckRequest()).status == health_pb2.HealthCheckResponse.NOT_SERVING
            )
        )
        assert refusal(send, client, black_trial()) == "UNAVAILABLE"
        go_on.set()
        assert list(events)[-1].assessment.trial_id
        assert server.process.wait(30) == 0


def test_several_processes_share_a_port_and_one_that_dies_is_replaced(tmp_path):
    def workers():
        return {
            p
            for p in psutil.Process(server.process.pid).children()
            if "spawn_main" in str(p.as_dict(["cmdline"]))
        }

    def served():
        with suppress(ServerError), Client(server.address) as client:
            return send(client, black_trial()).trial_id

    with Server(tmp_path, "--processes", 2) as server:
        first, second = workers()
        first.kill()
        assert wait_for(served)
        wait_for(lambda: len(workers() - {first}) == 2)
        second.kill()
        assert wait_for(served)
        server.process.terminate()
        assert server.process.wait(60) == 0


def test_describe_health_and_reflection(server, client):
    description = client.describe()
    assert len(description.items) == 19
    assert description.provenance.backend == "cpu"
    assert description.limits.max_message_bytes == Limits.max_message_bytes
    with grpc.insecure_channel(server) as channel:
        for service in ("", SERVICE_NAME):
            reply = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(service=service))
            assert reply.status == health_pb2.HealthCheckResponse.SERVING
        assert SERVICE_NAME in ProtoReflectionDescriptorDatabase(channel).get_services()


def test_every_reason_and_topic_has_a_code_on_the_wire():
    assert {f"TOPIC_{topic.name}" for topic in Topic} == set(pb.Topic.keys()) - {"TOPIC_UNSPECIFIED"}
    assert {f"REASON_{code.name}" for code in ReasonCode} == set(pb.Reason.keys()) - {"REASON_UNSPECIFIED"}
