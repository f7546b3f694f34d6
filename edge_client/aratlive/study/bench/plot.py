"""Latency against rooms, and where the time goes."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from aratlive.study.bench.measure import Report


def write_plot(loads: Sequence[Report], limit_ms: float, path: Path) -> None:
    plot = Figure(figsize=(10, 4), layout="constrained")
    latency, stages = plot.subplots(1, 2)
    for percentile, marker in zip(("p50", "p95", "p99"), "os^", strict=True):
        delays_ms = [load["latency_ms"]["capture_to_ack"][percentile] or float("nan") for load in loads]
        latency.plot([load["rooms"] for load in loads], delays_ms, marker=marker, label=percentile)
    latency.axhline(limit_ms, linestyle=":", color="grey", label="limit")
    latency.set(
        xlabel="Rooms", ylabel="Capture to acknowledgement, ms", yscale="log", title=loads[0]["backend"]
    )
    latency.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    latency.legend()
    wall_ms = loads[0]["stage_wall_ms_per_frame_set"]
    stages.barh(list(wall_ms), list(wall_ms.values()))
    stages.set(xlabel="Wall ms a frame set", title=f"Rooms: {loads[0]['rooms']}")
    plot.savefig(path, dpi=80)
