"""The server's commands."""

import asyncio
import logging
import os
import signal
import sys
import threading
from logging.handlers import RotatingFileHandler
from pathlib import Path

import click

from aratlive.models.experts.panel import load_checked
from aratlive.models.runtime.backends import BACKEND_NAMES
from aratlive.models.runtime.bundle import DEFAULT_BUNDLE
from aratlive.models.vision.batching import Detectors
from aratlive.models.vision.detector_store import fetch_detectors
from aratlive.server.app import loopback_host, serving
from aratlive.server.limits import Limits

log = logging.getLogger(__name__)


@click.command()
@click.option(
    "--listen", default="127.0.0.1:50051", show_default=True, metavar="HOST:PORT", help="A loopback address."
)
@click.option(
    "--data-dir",
    type=click.Path(file_okay=False, path_type=Path),
    help="Folder for the server's log. Neither video nor results are stored.",
)
@click.option("--backend", type=click.Choice(BACKEND_NAMES), default="auto", show_default=True)
@click.option(
    "--max-trials", type=click.IntRange(1), default=Limits.max_trials, show_default=True, help="At once."
)
@click.option(
    "--bundle",
    "bundle_dir",
    type=click.Path(path_type=Path),
    default=DEFAULT_BUNDLE,
    help="A folder that `train` wrote. Default: the shipped one.",
)
@click.option("--until-stdin-closes", is_flag=True, hidden=True)
def serve(
    listen: str,
    data_dir: Path | None,
    backend: str,
    max_trials: int,
    bundle_dir: Path,
    until_stdin_closes: bool,
) -> None:
    """Run the scoring server."""
    loopback_host(listen)
    stop = threading.Event()
    if until_stdin_closes:
        threading.Thread(target=_exit_with_parent, daemon=True).start()
    if data_dir is not None:
        data_dir.mkdir(parents=True, exist_ok=True)
        log_file = RotatingFileHandler(data_dir / "server.log", maxBytes=2**20, backupCount=3)
        log_file.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
        logging.getLogger("aratlive").addHandler(log_file)
    bundle, detectors = load_checked(bundle_dir), Detectors.on(backend)
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, lambda *_: stop.set())

    async def run() -> None:
        async with serving(listen, detectors, bundle, Limits(max_trials=max_trials)) as address:
            log.info("Back end: %s.", detectors.backend_name)
            click.echo(f"Listening on {address}")
            await asyncio.to_thread(stop.wait)

    asyncio.run(run())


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
def fetch(wheel: Path | None) -> None:
    """Fetch the body and hand networks ahead of their first use."""
    click.echo(f"The detectors are in {fetch_detectors(wheel)}")
