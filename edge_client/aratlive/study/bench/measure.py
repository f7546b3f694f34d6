"""One load's figures, and the search for the most rooms that meet a limit."""

import platform
import threading
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
import psutil

from aratlive.edge_client.client import Client
from aratlive.edge_client.local_server import RunningServer
from aratlive.study.bench.load import run_rooms
from aratlive.study.bench.room import Room

LATENCIES = ("capture_to_ack", "phase_end_to_score", "end_to_assessment")
MOST_ROOMS = 512
_KEEPS_UP_MS = 100  # the median delay over a trial's last second; a backlog would have grown past it

Report = dict[str, Any]


def server_options(backend: str) -> list[str]:
    """As `serve` runs by default, but never refusing a room."""
    return ["--backend", backend, "--processes", "0", "--max-trials", str(4 * MOST_ROOMS)]


def measure(server: RunningServer, room: Room, rooms: int, runs: int) -> Report:
    """Results are stored, as in real use, only on a server that we started."""
    parent = psutil.Process(server.pid) if server.pid else None
    processes = [parent, *parent.children(recursive=True)] if parent else []
    with Client(server.access) as client:
        backend = client.describe().provenance.backend
    memory_mb, done = [0.0], threading.Event()

    def watch_memory() -> None:
        while not done.wait(0.25):
            memory_mb.append(sum(process.memory_info().rss for process in processes) / 1e6)

    def cpu_s() -> float:
        return sum(sum(process.cpu_times()[:2]) for process in processes)

    threading.Thread(target=watch_memory, daemon=True).start()
    cpu_before_s = cpu_s()
    trials = run_rooms(server.access, room, rooms, runs, record=parent is not None)
    done.set()
    delays_s = {
        name: [s for trial in trials for s in trial.delays_s[name]] for name in (*LATENCIES, "last_second")
    }
    sent, answered = len(trials) * len(room.times_s), max(len(delays_s["capture_to_ack"]), 1)
    stages_s = sum((trial.stages_s for trial in trials), Counter[str]())
    return {
        "recording": room.name,
        "views": [f"{width}x{height}" for width, height in (camera.size_px for camera in room.cameras)],
        "kilobytes_per_frame_set": round(sum(map(len, room.frame_sets)) / len(room.frame_sets) / 1000),
        "rooms": rooms,
        "runs": runs,
        "frame_sets": sent,
        "unanswered_frame_sets": sent - len(delays_s["capture_to_ack"]),
        "errors": sorted({trial.error for trial in trials if trial.error}),
        "scores": dict(
            Counter("deferred" if t.score is None else str(t.score) for t in trials if not t.error)
        ),
        "backend": backend,
        "client_machine": f"{platform.machine()}, {psutil.cpu_count()} cores",
        "phase_ends_from": "truth.json" if room.true_ends_s else "the server's own boundaries",
        "keeps_up": bool(1000 * np.median(delays_s["last_second"] or [np.inf]) < _KEEPS_UP_MS),
        "latency_ms": {name: _percentiles_ms(delays_s[name]) for name in LATENCIES},
        "server_cpu_ms_per_frame_set": round(1000 * (cpu_s() - cpu_before_s) / answered, 1)
        if parent
        else None,
        "server_peak_memory_mb": round(max(memory_mb)) if parent else None,
        "stage_wall_ms_per_frame_set": {
            stage: round(1000 * s / answered, 2) for stage, s in stages_s.items()
        },
    }


def _percentiles_ms(delays_s: list[float]) -> dict[str, float | None]:
    percentiles = {
        f"p{q}": round(1000 * float(np.percentile(delays_s, q)), 1) if delays_s else None
        for q in (50, 95, 99)
    }
    return {"count": len(delays_s), **percentiles}


def meets(report: Report, limit_ms: float) -> bool:
    complete = not report["errors"] and not report["unanswered_frame_sets"]
    return bool(complete and report["latency_ms"]["capture_to_ack"]["p99"] <= limit_ms)


def find_most_rooms(
    measure_rooms: Callable[[int], Report], limit_ms: float, most: int = MOST_ROOMS
) -> Report:
    """Doubles the rooms until the limit is missed, then halves the gap."""
    good, bad, loads = 0, most + 1, []
    while bad - good > 1:
        rooms = min(max(2 * good, 1), most) if bad > most else (good + bad) // 2
        loads.append(measure_rooms(rooms))
        good, bad = (rooms, bad) if meets(loads[-1], limit_ms) else (good, rooms)
    return {"limit_ms": limit_ms, "most_rooms": good, "loads": sorted(loads, key=lambda load: load["rooms"])}
