"""A server's memory over a soak, its CPU time for a long trial, and listing among 100,000 trials.

python -m benchmarks.endurance soak|long-trial|listing
"""

import json
import sys
import tempfile
import time
import timeit
import uuid
from functools import partial
from itertools import chain, cycle
from pathlib import Path

import numpy as np
import psutil
from sqlalchemy import insert, select, text

from aratlive.edge_client.client import Client, start_message
from aratlive.edge_client.sources.recording import Recording, paced
from aratlive.server.records import schema
from aratlive.server.records.database import Database
from aratlive.v1 import assessment_pb2 as pb
from aratlive.v1 import records_pb2 as rpb
from tests.deployment import Postgres, Server
from tests.support import RENDERED, Scripted, new_visit

SOAK_S, WARM_UP_S, BETWEEN_TRIALS_S = 1800, 120, 10


def scripted(name: str) -> Scripted:
    recording = Recording(RENDERED[name])
    return Scripted(recording.cameras, list(recording.frame_sets()))


def soak(folder: Path) -> dict[str, object]:
    """One room at the cameras' pace. Every other trial keeps its video, and every fifth is abandoned."""
    trials, samples = cycle(map(scripted, ("normal", "lift-only", "trunk-lean"))), []
    with Server(folder) as server, Client(server.address) as client:
        visits, started_s = cycle([new_visit(client, video_consent=True).id, ""]), time.monotonic()
        while (now_s := time.monotonic() - started_s) < WARM_UP_S + SOAK_S:
            source = next(trials)
            steps = [] if len(samples) % 5 == 4 else [pb.End(reason=source.reason)]
            start = start_message(source, "block-5cm", "right", visit_id=next(visits))
            for event in client.stream(
                start, chain(paced(source.frame_sets, time.perf_counter()), steps), lambda: None
            ):
                if not steps and event.ack.frame_sets == 60:
                    break
            time.sleep(BETWEEN_TRIALS_S * (now_s > WARM_UP_S))
            samples.append((now_s, psutil.Process(server.process.pid).memory_info().rss / 1e6))
    memory_mb = [size_mb for at_s, size_mb in samples if at_s > WARM_UP_S]
    first, last = (round(float(np.median(part)), 1) for part in (memory_mb[:10], memory_mb[-10:]))
    return {
        "minutes": SOAK_S / 60,
        "trials": len(memory_mb),
        "first_mb": first,
        "last_mb": last,
        "growth": round(last / first - 1, 4),
    }


def long_trial(folder: Path) -> dict[str, object]:
    """The reach that lifts the block and puts it back, once and ten times over."""
    source, cpu_s = scripted("lift-only"), {}
    with Server(folder) as server, Client(server.address) as client:
        process = psutil.Process(server.process.pid)
        for repeats in (1, 1, 10):
            sets = [
                pb.FrameSet(time_s=n / 30, frames=s.frames) for n, s in enumerate(source.frame_sets * repeats)
            ]
            before_s = sum(process.cpu_times()[:2])
            list(client.assess(Scripted(source.cameras, sets), "block-5cm", "right"))
            cpu_s[f"{len(sets) / 30:.0f} s"] = round(sum(process.cpu_times()[:2]) - before_s, 2)
    return {"cpu_s": cpu_s, "ratio": round(max(cpu_s.values()) / min(cpu_s.values()), 1)}


def listing(folder: Path, *options: str) -> dict[str, float]:
    """The slowest of 20 calls of each kind, in milliseconds, over gRPC. One real trial is copied."""
    with Server(folder, *options) as server, Client(server.address) as client:
        visit, rng = new_visit(client), np.random.default_rng(0)
        list(client.assess(scripted("normal"), "block-5cm", "right", visit_id=visit.id))
        with Database(folder, *options[1:]).writing() as connection:
            row = connection.execute(select(*schema.trials.c[1:])).one()._asdict() | {"visit_id": None}
            for _ in range(100):
                copies = [
                    row | {"id": str(uuid.uuid4()), "urgency": int(rng.integers(3000))} for _ in range(1000)
                ]
                connection.execute(insert(schema.trials), copies)
            connection.execute(text("ANALYZE"))
        requests = {
            "newest": rpb.ListTrialsRequest(),
            "oldest_page": rpb.ListTrialsRequest(page=rpb.Page(token="60")),
            "of_a_visit": rpb.ListTrialsRequest(visit_id=visit.id),
            "to_review": rpb.ListTrialsRequest(to_review=True),
            "to_review_late_page": rpb.ListTrialsRequest(to_review=True, page=rpb.Page(token="5:50000")),
            "500_rows": rpb.ListTrialsRequest(page=rpb.Page(size=500)),
        }
        return {
            name: round(
                1000
                * max(timeit.repeat(partial(client.call, client.records.ListTrials, r), number=1, repeat=20)),
                1,
            )
            for name, r in requests.items()
        }


def main(which: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        if which == "listing":
            with Postgres() as postgres:
                report = {
                    "sqlite_ms": listing(Path(scratch)),
                    "postgresql_ms": listing(Path(scratch), "--database", postgres.new_database()),
                }
        else:
            report = {"soak": soak, "long-trial": long_trial}[which](Path(scratch))
    print(json.dumps(report, indent=1))


if __name__ == "__main__":
    main(*sys.argv[1:])
