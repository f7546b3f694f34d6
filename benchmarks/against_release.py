"""The server's speed in the working tree and in a git revision, in rounds that alternate.

python -m benchmarks.against_release REVISION [--rounds N] [--out FILE]

A room is `aratlive bench`'s: three 720p views at 30 frames/s. The working tree's client sends the same
messages to both servers, and both use the libraries that are installed now. `assess` is each tree's own.
"""

import io
import json
import os
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
import tomllib
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import click
import psutil

from aratlive.edge_client.demo import DEMO_ITEM, DEMO_SIDE, DEMO_TRIAL
from aratlive.edge_client.local_server import local_server
from aratlive.study.bench.measure import Report, measure, server_options
from aratlive.study.bench.room import Room, load_room, sent_as
from benchmarks.checkout import RESULTS, ROOT, git, listen_option, working_tree_revision

_SOURCES = ("proto", "kernels", "models", "server", "edge_client")
_CONDITIONS = ("date", "bundle", "backend", "processor", "tls", "results_stored", "recording", "views")


class Load(NamedTuple):
    room: Room
    rooms: int
    runs: int
    for_release: bool = True


@click.command(help=__doc__)
@click.argument("revision")
@click.option("--rounds", type=click.IntRange(1), default=5, show_default=True, help="Servers of each kind.")
@click.option(
    "--out", type=click.Path(dir_okay=False, path_type=Path), default=RESULTS / "against_release.json"
)
@listen_option
def main(revision: str, rounds: int, out: Path, listen: str) -> None:
    commit = git("rev-parse", "--short", "--verify", f"{revision}^{{commit}}").decode().strip()
    conditions, loads = {"release": commit, "working_tree": working_tree_revision()}, _loads()
    found: dict[str, list[dict[str, Report]]] = {"release": [], "working_tree": []}
    with tempfile.TemporaryDirectory() as scratch:
        with tarfile.open(fileobj=io.BytesIO(git("archive", commit, "pyproject.toml", *_SOURCES))) as archive:
            archive.extractall(scratch, filter="data")
        subprocess.run([sys.executable, "-m", "compileall", "-q", scratch], check=True)
        trees = [("release", Path(scratch).resolve()), ("working_tree", ROOT)]
        for _ in range(rounds):
            for name, tree in trees:
                own = {title: load for title, load in loads.items() if load.for_release or tree == ROOT}
                reports, assess_s = _measure_tree(tree, own, listen)
                found[name].append(
                    {title: _figures(r) for title, r in reports.items()} | {"assess": {"s": assess_s}}
                )
                click.echo(f"{name}: {found[name][-1]}", err=True)
                if tree == ROOT:
                    conditions |= {key: reports["one room"][key] for key in _CONDITIONS}
            trees.reverse()  # so that a machine that speeds up or slows down favours neither
    results = {"conditions": conditions, **{name: _medians(each) for name, each in found.items()}}
    click.echo(json.dumps(results, indent=1))
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_text(json.dumps(results | {"rounds": found}, indent=1) + "\n", encoding="utf-8")


def _loads() -> dict[str, Load]:
    pictures = load_room(DEMO_TRIAL, DEMO_ITEM, DEMO_SIDE, enlarge=True)
    points = sent_as(pictures, "landmarks")
    with patch("aratlive.models.perception.patient_tracker._LOOK_PERIOD_S", 0):
        in_every_set = sent_as(pictures, "landmarks")  # as 0.1.0's client sends them
    return {
        "one room": Load(pictures, 1, 2),
        "two rooms": Load(pictures, 2, 2, for_release=False),
        "16 rooms, points in every set": Load(in_every_set, 16, 1),
        "16 rooms, landmarks only": Load(points, 16, 2, for_release=False),
        "24 rooms, landmarks only": Load(points, 24, 2, for_release=False),
    }


def _measure_tree(tree: Path, loads: dict[str, Load], listen: str) -> tuple[dict[str, Report], float]:
    """With new servers, so that their memory owes nothing to an earlier round."""
    with patch.dict(os.environ, PYTHONPATH=os.pathsep.join(str(tree / source) for source in _SOURCES)):
        _require_imports_from(tree)
        reports = {}
        for landmarks_only in (False, True):
            with local_server(*server_options("cpu", landmarks_only), "--listen", listen) as server:
                for title, load in loads.items():
                    if (load.room.sends == "landmarks") == landmarks_only:
                        reports[title] = measure(server, load.room, load.rooms, load.runs)
                if has_imported_torch(psutil.Process(server.pid)):
                    raise click.ClickException("The server has loaded torch.")
        return reports, _assess_s(tree)


def _assess_s(tree: Path) -> float:
    """The whole command, with the start and the end of its own server."""
    script = tomllib.loads((tree / "pyproject.toml").read_text())["project"]["scripts"]["aratlive"]
    program = "from {0} import {1}; {1}()".format(*script.split(":"))
    arguments = ["assess", str(DEMO_TRIAL), "--item", DEMO_ITEM, "--side", DEMO_SIDE]
    with tempfile.TemporaryDirectory() as data_dir, patch.dict(os.environ, ARATLIVE_DATA_DIR=data_dir):
        started_s = time.perf_counter()
        subprocess.run([sys.executable, "-P", "-c", program, *arguments], check=True, capture_output=True)
        return round(time.perf_counter() - started_s, 2)


def _require_imports_from(tree: Path) -> None:
    """An installed copy that took precedence would be compared with itself."""
    program = (
        "import aratlive.models, aratlive.server as s; print(aratlive.models.__file__, s.__file__, sep='\\n')"
    )
    for path in subprocess.check_output([sys.executable, "-P", "-c", program], text=True).splitlines():
        if not Path(path).is_relative_to(tree):
            raise click.ClickException(f"The server would run {path}, which is not in {tree}.")


def has_imported_torch(server: psutil.Process) -> bool:
    """Seen from outside: importing torch maps its native library."""
    return any(
        "torch_python" in Path(mapped.path).name
        for process in (server, *server.children(recursive=True))
        for mapped in process.memory_maps()
    )


def _figures(report: Report) -> Report:
    if report["errors"] or report["unanswered_frame_sets"]:
        raise click.ClickException(f"Some trials failed: {report['errors']}")
    acks_ms, scores_ms = (report["latency_ms"][name] for name in ("capture_to_ack", "phase_end_to_score"))
    added_mb = report["server_peak_memory_mb"] - report["server_memory_before_mb"]
    return {
        "cpu_ms_per_frame_set": report["server_cpu_ms_per_frame_set"],
        "ack_p50_ms": acks_ms["p50"],
        "ack_p99_ms": acks_ms["p99"],
        "score_p50_ms": scores_ms["p50"],
        "score_max_ms": scores_ms["max"],
        "peak_memory_mb": report["server_peak_memory_mb"],
        "added_mb_a_room": round(added_mb / report["rooms"], 1),
        "keeps_up": report["keeps_up"],
        "stolen_share": report["client_machine_stolen_share"],
    }


def _medians(rounds: list[dict[str, Report]]) -> dict[str, Report]:
    return {
        title: {key: statistics.median_low(each[title][key] for each in rounds) for key in figures}
        for title, figures in rounds[0].items()
    }


if __name__ == "__main__":
    main()
