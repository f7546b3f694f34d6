"""What one room's large video costs the others, on SQLite and PostgreSQL.

python -m benchmarks.large_video

One room stores 60 frame sets of 14 MiB with consent, reads a page of them, and withdraws the consent. Another
room changes a note 20 times a second throughout."""

import json
import tempfile
import threading
import time
import uuid
from collections.abc import Callable
from pathlib import Path

from aratlive.edge_client.client import Client
from aratlive.v1 import records_pb2 as rpb
from tests.deployment import Postgres, Server
from tests.support import ask, black_trial, new_visit, send

FRAME_SETS, FRAME_BYTES = 60, 14 * 2**20


def _beside(other: Client, job: Callable[[], object]) -> dict[str, float]:
    visit_id, waits_s = new_visit(other).id, []
    worker, started_s = threading.Thread(target=job), time.perf_counter()
    worker.start()
    while worker.is_alive():
        asked_s = time.perf_counter()
        ask(other, "UpdateVisit", visit_id=visit_id, note=uuid.uuid4().hex)
        waits_s.append(time.perf_counter() - asked_s)
        time.sleep(0.05)
    return {
        "took_s": round(time.perf_counter() - started_s, 1),
        "other_rooms_longest_write_ms": round(1000 * max(waits_s)),
    }


def _peak_mb(server: Server) -> float:
    lines = Path(f"/proc/{server.process.pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) / 1000


def measure(folder: Path, *options: str) -> dict[str, object]:
    start, steps = black_trial(FRAME_SETS)
    for frame_set in steps[:-1]:  # a decoder ignores what follows the picture
        frame_set.frames[0].jpeg = frame_set.frames[0].jpeg.ljust(FRAME_BYTES, b"\1")
    trial_id = str(uuid.uuid4())
    with Server(folder, *options) as server, Client(server.address) as ours, Client(server.address) as other:
        visit_id = new_visit(ours, video_consent=True).id
        storing = _beside(other, lambda: send(ours, (start, steps), visit_id=visit_id, trial_id=trial_id))
    with Server(folder, *options) as server, Client(server.address) as ours, Client(server.address) as other:
        before_mb = _peak_mb(server)
        assert len(ask(ours, "GetVideo", trial_id=trial_id).frame_sets) == 1
        page_mb = round(_peak_mb(server) - before_mb)
        request = rpb.WithdrawConsentRequest(visit_id=visit_id)
        deleting = _beside(other, lambda: ours.call(ours.records.WithdrawConsent, request, 600))
    return {"storing": storing, "rise_in_peak_memory_for_a_page_mb": page_mb, "deleting": deleting}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as a, tempfile.TemporaryDirectory() as b, Postgres() as postgres:
        report = {
            "sqlite": measure(Path(a)),
            "postgresql": measure(Path(b), "--database", postgres.new_database()),
        }
    print(json.dumps(report, indent=1))
