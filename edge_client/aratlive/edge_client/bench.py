"""Replays a recording at camera pace and measures the server from outside."""

import json
import platform
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import numpy as np
import psutil
from rich import box
from rich.console import Console
from rich.table import Table

from aratlive.edge_client.client import Client, SideName
from aratlive.edge_client.commands import DEMO_ITEM, DEMO_SIDE, DEMO_TRIAL, SIDE_CHOICE, server_option
from aratlive.edge_client.local_server import RunningServer, given_or_local
from aratlive.edge_client.sources.recording import Recording, paced
from aratlive.models.errors import InputError
from aratlive.models.runtime.backends import BACKEND_NAMES
from aratlive.v1 import assessment_pb2 as pb

_LATENCIES = ("capture_to_ack", "phase_end_to_score", "end_to_assessment")
_KEEPS_UP_MS = 100  # the median delay over a trial's last second; a backlog would have grown past it


class _Replay:
    """Encoded beforehand, so that the client takes little from a server on the same cores."""

    def __init__(self, recording: Recording) -> None:
        self.cameras = recording.cameras
        self.frame_sets = list(recording.frame_sets())
        self.started_s = 0.0

    def steps(self) -> Iterator[pb.FrameSet | pb.End]:
        self.started_s = time.perf_counter()
        yield from paced(self.frame_sets, self.started_s)
        yield pb.End(reason=pb.END_REASON_ATTEMPT_OVER)

    def task_completed(self) -> None:
        """Every run sends the same frames."""


def _true_ends_s(path: Path) -> dict[str, float]:
    truth = path / "truth.json"
    if not truth.is_file():
        return {}
    try:
        spans_s = json.loads(truth.read_bytes()).get("phases_s", {})
        return {f"PHASE_{name}": float(end_s) for name, (_, end_s) in spans_s.items()}
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(f"Cannot read the phases in {truth}: {error}") from error


def _memory_mb(process: psutil.Process) -> float:
    return float(process.memory_info().rss) / 1e6


def measure(server: RunningServer, path: Path, item: str, side: SideName, runs: int) -> dict[str, Any]:
    """Every delay counts from when its frame was due, so that a backlog shows as latency."""
    replay, true_ends_s = _Replay(Recording(path)), _true_ends_s(path)
    process = psutil.Process(server.pid) if server.pid else None
    delays_s: dict[str, list[float]] = {name: [] for name in (*_LATENCIES, "last_second")}
    stages_s: defaultdict[str, float] = defaultdict(float)
    memory_mb, last_s = [], replay.frame_sets[-1].time_s
    with Client(server.address) as client:
        backend = client.describe().provenance.backend
        cpu_before_s = sum(process.cpu_times()[:2]) if process else 0.0
        for _ in range(runs):
            ack = pb.Ack()
            for event in client.assess(replay, item, side, stage_times=True):
                now_s, phase = time.perf_counter() - replay.started_s, event.phase_scored
                if event.HasField("ack"):
                    ack = event.ack
                    delays_s["capture_to_ack"].append(now_s - ack.time_s)
                    delays_s["last_second"] += [now_s - ack.time_s] * (ack.time_s >= last_s - 1)
                    memory_mb += [_memory_mb(process)] if process else []
                elif event.HasField("phase_scored") and (phase.occurrence, phase.revision) == (1, 0):
                    end_s = true_ends_s.get(pb.Phase.Name(phase.phase), phase.end_s)
                    delays_s["phase_end_to_score"].append(now_s - end_s)
                elif event.HasField("assessment"):
                    delays_s["end_to_assessment"].append(now_s - last_s)
            for stage in ack.stage_times:
                stages_s[stage.stage] += stage.total_s
    count = runs * len(replay.frame_sets)
    return {
        "recording": path.name,
        "views": [f"{width}x{height}" for width, height in (camera.size_px for camera in replay.cameras)],
        "runs": runs,
        "frame_sets": count,
        "backend": backend,
        "client_machine": f"{platform.machine()}, {psutil.cpu_count()} cores",
        "phase_ends_from": "truth.json" if true_ends_s else "the server's own boundaries",
        "keeps_up": bool(1000 * np.median(delays_s["last_second"]) < _KEEPS_UP_MS),
        "latency_ms": {name: _percentiles_ms(delays_s[name]) for name in _LATENCIES},
        "server_cpu_ms_per_frame_set": (
            round(1000 * (sum(process.cpu_times()[:2]) - cpu_before_s) / count, 1) if process else None
        ),
        "server_peak_memory_mb": round(max(memory_mb)) if memory_mb else None,
        "stage_wall_ms_per_frame_set": {
            stage: round(1000 * total / count, 2) for stage, total in stages_s.items()
        },
    }


def _percentiles_ms(delays_s: list[float]) -> dict[str, float | None]:
    percentiles = {
        f"p{q}": round(1000 * float(np.percentile(delays_s, q)), 1) if delays_s else None
        for q in (50, 95, 99)
    }
    return {"count": len(delays_s), **percentiles}


def _show(report: dict[str, Any]) -> None:
    console = Console(markup=False, highlight=False)
    console.print(f"{report['recording']}: {' + '.join(report['views'])}, {report['backend']} back end")
    latencies = Table("Latency, ms", "count", "p50", "p95", "p99", box=box.SIMPLE)
    for name, figures in report["latency_ms"].items():
        latencies.add_row(name.replace("_", " "), *(str("-" if x is None else x) for x in figures.values()))
    stages = Table("Stage", "Wall ms a frame set", box=box.SIMPLE)
    for stage, wall_ms in report["stage_wall_ms_per_frame_set"].items():
        stages.add_row(stage, str(wall_ms))
    console.print(latencies, stages)
    console.print(
        f"Keeps up: {'yes' if report['keeps_up'] else 'no'}. Phase ends from {report['phase_ends_from']}."
    )
    if report["server_peak_memory_mb"] is not None:
        cpu_ms, memory_mb = report["server_cpu_ms_per_frame_set"], report["server_peak_memory_mb"]
        console.print(f"Server: {cpu_ms} ms of CPU a frame set, {memory_mb} MB at its peak.")


@click.command()
@click.argument("path", type=click.Path(path_type=Path), default=DEMO_TRIAL)
@click.option("--item", default=DEMO_ITEM, show_default=True)
@click.option("--side", type=SIDE_CHOICE, default=DEMO_SIDE, show_default=True)
@click.option("--runs", type=click.IntRange(1, 1000), default=5, show_default=True)
@server_option
@click.option(
    "--backend", type=click.Choice(BACKEND_NAMES), default="auto", help="For the server that is started."
)
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON instead of tables.")
@click.option("--out", type=click.File("w"), help="Also write the report here, as JSON.")
def bench(
    path: Path,
    item: str,
    side: SideName,
    runs: int,
    server: str | None,
    backend: str,
    as_json: bool,
    out: Any,
) -> None:
    """Replay PATH (by default the demo) at camera pace, and report latency, CPU time and memory."""
    with given_or_local(server, backend) as running:
        report = measure(running, path, item, side, runs)
    text = json.dumps(report, indent=1)
    if out:
        click.echo(text, out)
    if as_json:
        click.echo(text)
    else:
        _show(report)
