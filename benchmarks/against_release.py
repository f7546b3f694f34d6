"""The server's CPU time and memory for one room, in the working tree and in a git revision, in one run.

python -m benchmarks.against_release REVISION [--rounds N] [--runs N] [--out FILE]

A room is `aratlive bench`'s: three 720p views at 30 frames/s. The working tree's client sends the same frames
to both servers, and both use the libraries that are installed now.
"""

import io
import json
import os
import statistics
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from unittest.mock import patch

import click
import psutil

from aratlive.edge_client.demo import DEMO_ITEM, DEMO_SIDE, DEMO_TRIAL
from aratlive.edge_client.local_server import local_server
from aratlive.study.bench.measure import Report, measure, server_options
from aratlive.study.bench.room import Room, load_room
from benchmarks.checkout import RESULTS, ROOT, git, listen_option, working_tree_revision

_SOURCES = ("proto", "kernels", "models", "server", "edge_client")
_CPU, _MEMORY = "server_cpu_ms_per_frame_set", "server_peak_memory_mb"
_KEPT = (_CPU, _MEMORY, "keeps_up", "unanswered_frame_sets", "errors", "scores", "latency_ms")


@click.command(help=__doc__)
@click.argument("revision")
@click.option("--rounds", type=click.IntRange(1), default=4, show_default=True, help="Servers of each kind.")
@click.option("--runs", type=click.IntRange(1), default=3, show_default=True, help="Trials in each round.")
@click.option(
    "--out", type=click.Path(dir_okay=False, path_type=Path), default=RESULTS / "against_release.json"
)
@listen_option
def main(revision: str, rounds: int, runs: int, out: Path, listen: str) -> None:
    commit = git("rev-parse", "--short", "--verify", f"{revision}^{{commit}}").decode().strip()
    revisions = {"release": commit, "working_tree": working_tree_revision()}
    out.parent.mkdir(parents=True, exist_ok=True)
    room = load_room(DEMO_TRIAL, DEMO_ITEM, DEMO_SIDE, enlarge=True)
    reports: dict[str, list[Report]] = {name: [] for name in revisions}
    with tempfile.TemporaryDirectory() as scratch:
        with tarfile.open(fileobj=io.BytesIO(git("archive", commit, *_SOURCES))) as archive:
            archive.extractall(scratch, filter="data")
        trees = [("release", Path(scratch).resolve()), ("working_tree", ROOT)]
        for _ in range(rounds):
            for name, tree in trees:
                report = _measure_tree(tree, room, runs, listen)
                reports[name].append(report)
                click.echo(f"{name}: {report[_CPU]} ms a frame set, {report[_MEMORY]} MB", err=True)
            trees.reverse()  # so that a machine that speeds up or slows down favours neither
    figures = {name: _figures(reports[name]) for name in revisions}
    ratios = {
        key: round(figures["working_tree"][key] / figures["release"][key], 2) for key in (_CPU, _MEMORY)
    }
    first = reports["release"][0]
    results = {
        "conditions": {
            "revisions": revisions,
            **{key: first[key] for key in ("recording", "views", "runs", "backend", "client_machine")},
        },
        **figures,
        "working_tree_over_release": ratios,
    }
    click.echo(json.dumps(results, indent=1))
    results["rounds"] = {
        name: [{key: report[key] for key in _KEPT} for report in reports[name]] for name in revisions
    }
    out.write_text(json.dumps(results, indent=1) + "\n", encoding="utf-8")


def _measure_tree(tree: Path, room: Room, runs: int, listen: str) -> Report:
    """With a new server, so that its memory owes nothing to an earlier round."""
    with patch.dict(os.environ, PYTHONPATH=os.pathsep.join(str(tree / source) for source in _SOURCES)):
        _require_imports_from(tree)
        with local_server(*server_options("cpu"), "--listen", listen) as server:
            report = measure(server, room, rooms=1, runs=runs)
            report["imported_torch"] = has_imported_torch(psutil.Process(server.pid))
    return report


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


def _figures(reports: list[Report]) -> Report:
    """The median CPU time of the rounds, and the worst of everything else."""
    return {
        _CPU: round(statistics.median(report[_CPU] for report in reports), 1),
        _MEMORY: max(report[_MEMORY] for report in reports),
        "keeps_up": all(report["keeps_up"] and not report["unanswered_frame_sets"] for report in reports),
        "errors": sorted({error for report in reports for error in report["errors"]}),
        "imported_torch": any(report["imported_torch"] for report in reports),
    }


if __name__ == "__main__":
    main()
