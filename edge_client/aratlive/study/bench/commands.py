"""The benchmark command."""

import json
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import IO

import click
from rich import box
from rich.console import Console
from rich.table import Table

from aratlive.edge_client.access import Access
from aratlive.edge_client.demo import DEMO_ITEM, DEMO_SIDE, DEMO_TRIAL
from aratlive.edge_client.local_server import given_or_local
from aratlive.edge_client.options import SIDE_CHOICE, server_option
from aratlive.edge_client.sources.source import SideName
from aratlive.models.errors import InputError, SetupError
from aratlive.models.runtime.backends import BACKEND_NAMES
from aratlive.study.bench.measure import MOST_ROOMS, Report, find_most_rooms, measure, server_options
from aratlive.study.bench.room import Sends, load_room
from aratlive.study.bench.usage import read_metrics


def _show(report: Report) -> None:
    console = Console(markup=False, highlight=False)
    views = " + ".join(report["views"])
    console.print(
        f"Rooms: {report['rooms']}, each {views} ({report['recording']}), sent as {report['sends']} at "
        f"{report['mbit_per_s_a_room']} Mbit/s; {report['backend']} back end"
    )
    latencies = Table("Latency, ms", "count", "p50", "p95", "p99", "max", box=box.SIMPLE)
    for name, figures in report["latency_ms"].items():
        latencies.add_row(name.replace("_", " "), *(str("-" if x is None else x) for x in figures.values()))
    stages = Table("Stage", "Wall ms a frame set", box=box.SIMPLE)
    for stage, wall_ms in report["stage_wall_ms_per_frame_set"].items():
        stages.add_row(stage, str(wall_ms))
    console.print(latencies, stages)
    console.print(
        f"Keeps up: {'yes' if report['keeps_up'] else 'no'}. Phase ends from {report['phase_ends_from']}."
    )
    for error in report["errors"]:
        console.print(f"Some trials failed: {error}")
    if report["server_peak_memory_mb"] is not None:
        cpu_ms, memory_mb = report["server_cpu_ms_per_frame_set"], report["server_peak_memory_mb"]
        console.print(f"Server: {cpu_ms} ms of CPU a frame set, {memory_mb} MB at its peak.\n")


@click.command()
@click.argument("path", type=click.Path(path_type=Path), default=DEMO_TRIAL)
@click.option("--item", default=DEMO_ITEM, show_default=True)
@click.option("--side", type=SIDE_CHOICE, default=DEMO_SIDE, show_default=True)
@click.option("--rooms", type=click.IntRange(1, MOST_ROOMS), default=1, show_default=True)
@click.option("--find-rooms", is_flag=True, help="Find the most rooms that meet the limit.")
@click.option(
    "--limit-ms",
    type=click.FloatRange(0, min_open=True),
    default=100,
    show_default=True,
    help="For the p99 of capture to acknowledgement.",
)
@click.option(
    "--runs", type=click.IntRange(1, 1000), default=5, show_default=True, help="Trials in each room."
)
@click.option("--landmarks-only", is_flag=True, help="Track beforehand, and send only the points.")
@click.option("--h264", is_flag=True, help="Send H.264, or a file's own HEVC, instead of JPEG.")
@server_option
@click.option("--metrics", metavar="HOST:PORT", help="Of that server, for its CPU time and memory.")
@click.option(
    "--backend", type=click.Choice(BACKEND_NAMES), default="auto", help="For the server that is started."
)
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON instead of tables.")
@click.option("--out", type=click.File("w"), help="Also write the report here, as JSON.")
@click.option("--plot", type=click.Path(dir_okay=False, path_type=Path), help="Write a .png of it.")
def bench(
    path: Path,
    item: str,
    side: SideName,
    rooms: int,
    find_rooms: bool,
    limit_ms: float,
    runs: int,
    landmarks_only: bool,
    h264: bool,
    server: Access | None,
    metrics: str | None,
    backend: str,
    as_json: bool,
    out: IO[str] | None,
    plot: Path | None,
) -> None:
    """Replay PATH (by default the demo, at 1280x720) from some rooms, and report latency, CPU time and
    memory. It fails if the server does not keep up."""
    if landmarks_only and h264:
        raise click.UsageError("Give --landmarks-only or --h264, not both.")
    if metrics and not server:
        raise click.UsageError("--metrics is for a running server. Give --server too.")
    if plot and not find_spec("matplotlib"):
        raise SetupError("--plot needs matplotlib: install aratlive's `evaluate` extra.")
    if plot and (plot.suffix != ".png" or not plot.parent.is_dir()):
        raise InputError(f"Cannot write the plot to {plot}: give a .png in a folder that exists.")
    sends: Sends = "landmarks" if landmarks_only else "h264" if h264 else "jpeg"
    room = load_room(path, item, side, path == DEMO_TRIAL, sends)
    meter = partial(read_metrics, metrics) if metrics else None
    with given_or_local(server, *server_options(backend, landmarks_only)) as running:
        if find_rooms:
            report = find_most_rooms(lambda count: measure(running, room, count, runs, meter), limit_ms)
        else:
            report = measure(running, room, rooms, runs, meter)
    loads, text = report.get("loads", [report]), json.dumps(report, indent=1)
    if out:
        click.echo(text, out)
    if plot:
        from aratlive.study.bench.plot import write_plot

        write_plot(loads, limit_ms, plot)
    if as_json:
        click.echo(text)
    else:
        for load in loads:
            _show(load)
        if find_rooms:
            click.echo(f"The most rooms with a p99 within {limit_ms:g} ms: {report['most_rooms']}.")
    if not report["most_rooms" if find_rooms else "keeps_up"]:
        raise click.ClickException("The server did not keep up.")
