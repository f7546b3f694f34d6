"""Many rooms at once, in several processes that share one device. The CPU's back end stands for the GPU's."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import psutil
import pytest

from aratlive.edge_client.client import Client, ServerError, start_message
from aratlive.edge_client.sources.recording import Recording
from aratlive.v1 import assessment_pb2 as pb
from tests.deployment import free_address, wait_for
from tests.support import RENDERED, black_trial, refusal, score_of, send, without_id

ROOMS = 32
END = pb.End(reason=pb.END_REASON_ATTEMPT_OVER)
SERVE = f"""
import sys
from pathlib import Path
from aratlive.models.perception.detectors import Detectors
from aratlive.server.limits import Limits
from aratlive.server.processes import run_several
from aratlive.server.settings import Settings
settings = Settings(sys.argv[1], Path(sys.argv[2]), limits=Limits(max_trials={ROOMS}))
run_several(settings, lambda address: print(address, flush=True), 2, Detectors.on("cpu"))
"""


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    address = free_address()
    command = [sys.executable, "-c", SERVE, address, tmp_path_factory.mktemp("shared")]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as owner:
        assert owner.stdout.readline().strip() == address
        owner.address = address
        yield owner
        owner.terminate()


def filmed(name, count=None, **options):
    recording = Recording(RENDERED[name], **options)
    return start_message(recording, "block-5cm", "right"), [*list(recording.frame_sets())[:count], END]


def test_a_rooms_result_is_the_same_alone_and_among_31_others(shared, client, points, rendered_events):
    start, steps = points("normal")
    trials = {
        "pictures": filmed("normal"),
        "video": filmed("lift-only", 30, pass_through=True),
        "mirrored": filmed("slow", 12, mirrored=["all"]),
        "points": (start, steps),
        "a few points": (start, [*steps[:45], END]),
    }
    alone = {name: without_id(send(client, trial)) for name, trial in trials.items() if name != "pictures"}
    alone["pictures"] = without_id(rendered_events("normal")[-1].assessment)
    names = [*trials, *["a few points"] * (ROOMS - len(trials))]
    all_have_begun = threading.Barrier(ROOMS, timeout=60)

    def among_others(name):
        def held(steps):
            yield steps[0]
            all_have_begun.wait()
            yield from steps[1:]

        with Client(shared.address) as own:
            return without_id(send(own, (trials[name][0], held(trials[name][1]))))

    with ThreadPoolExecutor(ROOMS) as pool:
        assert list(pool.map(among_others, names)) == [alone[name] for name in names]
    assert score_of(alone["pictures"].task) == 3


def test_a_corrupt_frame_is_named_across_processes(shared):
    start, steps = filmed("normal", 3, pass_through=True)
    with Client(shared.address) as own, pytest.raises(ServerError, match="must begin with a key frame"):
        send(own, (start, steps[1:]))


def test_admission_is_for_the_whole_server_and_a_killed_process_gives_up_its_places(shared):
    (start, steps), done = black_trial(), threading.Event()
    start.unrecorded = True

    def held():
        yield steps[0]
        done.wait(120)

    def fill(stack):
        for _ in range(ROOMS):
            events = stack.enter_context(Client(shared.address)).stream(start, held(), lambda: None)
            stack.callback(events.close)
            assert next(events).HasField("ack")

    def served():
        with suppress(ServerError), Client(shared.address) as own:
            return send(own, (start, steps)).status

    with ExitStack() as stack:
        stack.callback(done.set)
        fill(stack)
        for _ in range(6):
            with Client(shared.address) as own:
                assert refusal(send, own, (start, steps)) == "RESOURCE_EXHAUSTED"
        next(p for p in psutil.Process(shared.pid).children() if "spawn_main" in str(p.cmdline())).kill()
        assert wait_for(served)
