"""One load's figures, and the search for the most rooms that meet a limit."""

import time
from collections import Counter
from collections.abc import Callable
from contextlib import nullcontext
from datetime import UTC, datetime
from functools import partial
from importlib.metadata import version
from typing import Any

import numpy as np
import psutil

from aratlive.edge_client.client import Client
from aratlive.edge_client.local_server import RunningServer
from aratlive.models.runtime.processor import family_usage, processor_name
from aratlive.study.bench.load import run_rooms
from aratlive.study.bench.room import Room
from aratlive.study.bench.usage import Meter, stolen_s, watching

LATENCIES = ("capture_to_ack", "phase_end_to_score", "end_to_assessment")
MOST_ROOMS, _MOST_PROCESSES = 512, 64
_KEEPS_UP_MS = 100  # the median delay over a trial's last second; a backlog would have grown past it

Report = dict[str, Any]


def server_options(backend: str, landmarks_only: bool = False) -> list[str]:
    """As `serve` runs by default, but never refusing a room. Points alone need a process for each core."""
    processes = min(psutil.cpu_count() or 1, _MOST_PROCESSES) if landmarks_only else 0
    return ["--backend", backend, "--processes", str(processes), "--max-trials", str(4 * MOST_ROOMS)]


def measure(server: RunningServer, room: Room, rooms: int, runs: int, meter: Meter | None = None) -> Report:
    """Results are stored, as in real use, only on a server that we started. Another needs a `meter`."""
    conditions, meter = _conditions(server, room), partial(family_usage, server.pid) if server.pid else meter
    started_s, stolen_before_s = time.perf_counter(), stolen_s()
    with watching(meter) if meter else nullcontext() as usage:
        trials = run_rooms(server.access, room, rooms, runs, record=conditions["results_stored"])
    delays_s = {
        name: [s for trial in trials for s in trial.delays_s[name]] for name in (*LATENCIES, "last_second")
    }
    sent, answered = len(trials) * len(room.times_s), len(delays_s["capture_to_ack"])
    errors = sorted({trial.error for trial in trials if trial.error})
    is_prompt = bool(1000 * np.median(delays_s["last_second"] or [np.inf]) < _KEEPS_UP_MS)
    stages_s, ms_each = sum((trial.stages_s for trial in trials), Counter[str]()), 1000 / max(answered, 1)
    return {
        **conditions,
        "client_machine_stolen_share": round(
            (stolen_s() - stolen_before_s) / (time.perf_counter() - started_s), 2
        ),
        "rooms": rooms,
        "runs": runs,
        "frame_sets": sent,
        "unanswered_frame_sets": sent - answered,
        "errors": errors,
        "scores": dict(
            Counter("deferred" if t.score is None else str(t.score) for t in trials if not t.error)
        ),
        "keeps_up": is_prompt and answered == sent and not errors,
        "latency_ms": {name: percentiles_ms(delays_s[name]) for name in LATENCIES},
        "server_cpu_ms_per_frame_set": usage and round(usage.cpu_s * ms_each, 2),
        "server_memory_before_mb": usage and round(usage.memory_before_bytes / 1e6),
        "server_peak_memory_mb": usage and round(usage.peak_memory_bytes / 1e6),
        "stage_wall_ms_per_frame_set": {stage: round(s * ms_each, 2) for stage, s in stages_s.items()},
        "samples_ms": {name: [round(1000 * s, 2) for s in delays_s[name]] for name in LATENCIES},
    }


def _conditions(server: RunningServer, room: Room) -> Report:
    with Client(server.access) as client:
        described = client.describe()
    source, check = described.provenance, described.backend_check
    return {
        "date": datetime.now(UTC).isoformat(timespec="seconds"),
        "version": source.server_version,
        "bundle": source.bundle_sha256,
        "backend": source.backend,
        "processor": check.processor or None,
        "gpu": None if source.backend == "cpu" else check.device,
        "tls": bool(server.access.ca_pem),
        "results_stored": server.pid is not None,
        "client_version": version("aratlive"),
        "client_machine": processor_name(),
        "recording": room.name,
        "views": [f"{width}x{height}" for width, height in (camera.size_px for camera in room.cameras)],
        "sends": room.sends,
        "kilobytes_per_frame_set": round(sum(map(len, room.messages)) / len(room.messages) / 1000),
        "mbit_per_s_a_room": round(room.mbit_per_s, 2),
        "phase_ends_from": "truth.json" if room.true_ends_s else "the server's own boundaries",
    }


def percentiles_ms(delays_s: list[float]) -> dict[str, float | None]:
    """A percentile is given only if there are enough samples for one to lie beyond it: 100 for a p99."""
    figures: dict[str, float | None] = {"count": len(delays_s)}
    for percent in (50, 95, 99):
        are_enough = len(delays_s) * (100 - percent) >= 100
        figures[f"p{percent}"] = (
            round(1000 * float(np.percentile(delays_s, percent)), 1) if are_enough else None
        )
    return figures | {"max": round(1000 * max(delays_s), 1) if delays_s else None}


def without_samples(report: Report) -> Report:
    return {key: value for key, value in report.items() if key != "samples_ms"}


def meets(report: Report, limit_ms: float) -> bool:
    """With too few samples for a p99, every one must."""
    delays_ms = report["latency_ms"]["capture_to_ack"]
    complete = not report["errors"] and not report["unanswered_frame_sets"]
    return bool(complete and (delays_ms["p99"] or delays_ms["max"]) <= limit_ms)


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
