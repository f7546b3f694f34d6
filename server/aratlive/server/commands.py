"""The server's commands."""

import gc
import importlib
import os
import signal
import sys
import threading
from pathlib import Path
from typing import Any

import click

from aratlive.models.errors import InputError
from aratlive.models.perception.detector_store import fetch_detectors
from aratlive.models.perception.detectors import Detectors
from aratlive.models.runtime.backends import BACKEND_NAMES
from aratlive.models.runtime.bundle import DEFAULT_BUNDLE
from aratlive.server.records.backup import back_up
from aratlive.server.settings import Settings, storage_options


@click.command()
@click.option("--listen", default="127.0.0.1:50051", show_default=True, metavar="HOST:PORT")
@storage_options
@click.option("--backend", type=click.Choice(BACKEND_NAMES), default="auto", show_default=True)
@click.option(
    "--bundle",
    "bundle_dir",
    type=click.Path(path_type=Path),
    default=DEFAULT_BUNDLE,
    help="A folder that `train` wrote. Default: the shipped one.",
)
@click.option(
    "--max-trials",
    type=click.IntRange(1),
    help="At once, in the whole server. Default: 8 for each process, or 12 with a GPU.",
)
@click.option(
    "--processes",
    type=click.IntRange(0, 64),
    default=0,
    help="Linux only. By default, chosen from the cores.",
)
@click.option("--client-certificates", is_flag=True, help="Also require the certificate in each access file.")
@click.option(
    "--metrics",
    metavar="HOST:PORT",
    help="Serve Prometheus metrics. Each further process takes the next port.",
)
@click.option("--for-parent", is_flag=True, hidden=True)
def serve(max_trials: int | None, processes: int, for_parent: bool, **given: Any) -> None:
    """Run the scoring server."""
    if for_parent:
        given["owner_token"] = os.environ["ARATLIVE_LOCAL_TOKEN"]
        threading.Thread(target=_exit_with_parent, daemon=True).start()
    settings = Settings(**given, for_parent=for_parent)
    gc.disable()  # until it serves: loading makes many objects, and little garbage
    from aratlive.server.processes import run  # here, since importing it loads the compiled stages

    run(settings, lambda address: click.echo(f"Listening on {address}"), processes, max_trials)
    if for_parent:
        os._exit(0)  # all is closed, and the parent need not wait while the libraries are unloaded


def _exit_with_parent() -> None:
    """The pipe closes however the parent ends, even when it is killed."""
    while os.read(sys.stdin.fileno(), 1):
        pass
    os.kill(os.getpid(), signal.SIGTERM)


@click.command()
@click.option(
    "--from",
    "wheel",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A copy of the mediapipe 0.10.21 wheel, for a machine without internet.",
)
@click.option(
    "--backend",
    type=click.Choice(BACKEND_NAMES),
    default="cpu",
    help="Also build and check its engines or kernels.",
)
def fetch(wheel: Path | None, backend: str) -> None:
    """Fetch the body and hand networks, compile, and prepare a back end, ahead of their first use."""
    click.echo(f"The detectors are in {fetch_detectors(wheel)}")
    importlib.import_module("aratlive.server.app")  # which compiles every stage
    detectors = Detectors.on(backend)
    if detectors.backend.name != "cpu":
        precision = "fp16" if detectors.backend.half_precision else "fp32"
        click.echo(
            f"{detectors.backend.name} is ready, in {precision}, {detectors.error_px:.2f} px from the CPU."
        )


@click.command()
@click.argument("out", type=click.Path(dir_okay=False, path_type=Path))
@storage_options
def backup(out: Path, data_dir: Path, database: str | None) -> None:
    """Copy the SQLite records to OUT, a new file. The server may be running."""
    if database:
        raise InputError("Back up PostgreSQL with pg_dump: see docs/deploy.md.")
    back_up(data_dir, out)
    click.echo(f"Wrote {out}.")
