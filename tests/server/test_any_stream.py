"""Messages in any order and with any content, sent to a server whose memory is capped."""

import os
import resource
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import grpc
import psutil
import pytest
from google.protobuf.descriptor import FieldDescriptor as Field
from google.protobuf.message_factory import GetMessageClass
from hypothesis import given, settings
from hypothesis import strategies as st

from aratlive.edge_client.access import Access
from aratlive.edge_client.client import Client, as_request
from aratlive.models.protocol.items import ITEMS
from aratlive.server.rpc.record_service import SERVICE
from aratlive.v1 import assessment_pb2 as pb
from tests.deployment import Server
from tests.support import black_trial, new_visit, send, without_id

EXAMPLES = int(os.environ.get("ARATLIVE_FUZZ_EXAMPLES", 100))
REFUSALS = {"INVALID_ARGUMENT", "ABORTED", "NOT_FOUND", "ALREADY_EXISTS", "FAILED_PRECONDITION"}
NUMBERS = st.one_of(st.floats(-2, 700), st.sampled_from([0.0, 1.0, 1e-30]), st.floats(width=32))


@pytest.fixture(scope="module")
def capped(tmp_path_factory, points):
    """Meanwhile a well-behaved trial is sent over and over, and must always get the same result."""
    with (
        Server(tmp_path_factory.mktemp("capped")) as server,
        Client(server.address) as client,
        ThreadPoolExecutor(1) as pool,
    ):
        expected, server.going = without_id(send(client, points("normal"))), True
        cap = psutil.Process(server.process.pid).memory_info().data + 2**30
        resource.prlimit(server.process.pid, resource.RLIMIT_DATA, (cap, cap))

        def neighbour():
            while server.going:
                assert without_id(send(client, points("normal"))) == expected
                time.sleep(1.5)

        beside, visit = pool.submit(neighbour), new_visit(client)
        server.ids = [
            visit.id,
            visit.patient.id,
            send(client, black_trial(), visit_id=visit.id).trial_id,
            str(uuid.uuid4()),
        ]
        with grpc.insecure_channel(server.address) as server.channel:
            yield server
        server.going = False
        beside.result()


def scramble(message, data, ids, changes=3):
    """Gives a few fields, at any depth, any value of their type."""
    words = st.one_of(
        st.sampled_from([*ids, "ball", "hand-on-head", "pour", "grasp", "TS"]), st.text(max_size=70)
    )
    for _ in range(data.draw(st.integers(1, changes))):
        field = data.draw(st.sampled_from(list(message.DESCRIPTOR.fields)))
        current = getattr(message, field.name)
        if field.message_type:
            if field.is_repeated:
                current = (
                    data.draw(st.sampled_from(list(current)))
                    if current and data.draw(st.booleans())
                    else current.add()
                )
            scramble(current, data, ids, 2)
            continue
        values = {
            Field.TYPE_STRING: words,
            Field.TYPE_BYTES: st.binary(max_size=40),
            Field.TYPE_BOOL: st.booleans(),
        }.get(
            field.type,
            NUMBERS
            if field.type in (Field.TYPE_DOUBLE, Field.TYPE_FLOAT)
            else st.sampled_from([0, 1, 2, 3, 7, 2**31 - 1]),
        )
        if not field.is_repeated:
            setattr(message, field.name, data.draw(values))
        elif current and data.draw(st.booleans()):
            first, value = data.draw(st.integers(0, len(current) - 1)), data.draw(values)
            for index in range(first, len(current), data.draw(st.sampled_from([1, 2, 3, 1000]))):
                current[index] = value
        else:
            current[:] = data.draw(st.lists(values, max_size=9))
    return message


def outcome(capped, messages):
    call = capped.channel.stream_stream("/aratlive.v1.AssessmentService/Assess")(iter(messages), timeout=60)
    try:
        last = pb.AssessResponse.FromString(list(call)[-1])
    except grpc.RpcError:
        assert call.code().name in REFUSALS, call.details()
        return
    assert sum(last.assessment.task.probabilities) == pytest.approx(1)
    assert last.assessment.task.HasField("score") == (last.assessment.status == pb.STATUS_REPORTED)


def requests_of(trial):
    return [pb.AssessRequest(start=trial[0]), *map(as_request, trial[1])]


@settings(max_examples=EXAMPLES)
@given(data=st.data())
def test_any_order_of_messages(capped, points, data):
    good = [*requests_of(black_trial(4)), *requests_of(points("normal"))[1:3], pb.AssessRequest()]
    chosen = good[: data.draw(st.integers(0, 4))] + data.draw(st.lists(st.sampled_from(good), max_size=5))
    outcome(capped, [request.SerializeToString() for request in chosen])


@settings(max_examples=EXAMPLES)
@given(data=st.data())
def test_any_content_in_a_landmarks_stream(capped, points, data):
    first, *middle, end = requests_of(points("normal"))
    requests = [first, *middle[: 120 : data.draw(st.sampled_from([6, 15, 40]))], end]
    first.start.trial_id, first.start.item = "", data.draw(st.sampled_from(ITEMS)).name
    for request in data.draw(st.lists(st.sampled_from(requests), max_size=3)):
        step = getattr(request, request.WhichOneof("step"))
        scramble(
            data.draw(st.sampled_from([step, *getattr(step, "views", []), *getattr(step, "cameras", [])])),
            data,
            capped.ids,
        )
    outcome(capped, [request.SerializeToString() for request in requests])


@settings(max_examples=EXAMPLES)
@given(data=st.data())
def test_any_damage_to_a_messages_bytes(capped, data):
    messages = [bytearray(request.SerializeToString()) for request in requests_of(black_trial(2))]
    for message in data.draw(st.lists(st.sampled_from(messages), min_size=1, max_size=3)):
        message[data.draw(st.integers(0, len(message) - 1))] = data.draw(st.integers(0, 255))
    outcome(capped, list(map(bytes, messages)))


@settings(max_examples=3 * EXAMPLES)
@given(data=st.data())
def test_any_request_of_the_records(capped, data):
    method = data.draw(st.sampled_from([m for m in SERVICE.methods if m.name != "ErasePatient"]))
    request = GetMessageClass(method.input_type)()
    for name, value in zip(("visit_id", "patient_id", "trial_id"), capped.ids, strict=False):
        if hasattr(request, name):
            setattr(request, name, value)
    call = capped.channel.unary_unary(f"/{SERVICE.full_name}/{method.name}")
    metadata = [*Access(address=capped.address).metadata(), ("aratlive-rater-bin", b"\xffA")]
    future = call.future(scramble(request, data, capped.ids).SerializeToString(), 60, metadata)
    assert future.code().name in {"OK", *REFUSALS}, future.details()
