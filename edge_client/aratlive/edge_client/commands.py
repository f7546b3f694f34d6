"""The commands that score one trial: demo, assess and capture."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from aratlive.edge_client.client import Client, SideName
from aratlive.edge_client.display.csv_export import exporting
from aratlive.edge_client.display.overlay import Overlay
from aratlive.edge_client.display.terminal import print_json_lines, show_trial
from aratlive.edge_client.local_server import given_or_local
from aratlive.edge_client.sources.live_rig import LiveRig
from aratlive.edge_client.sources.recording import Recording
from aratlive.edge_client.sources.source import Source
from aratlive.models.arat.items import ITEMS, find_item
from aratlive.models.errors import InputError
from aratlive.v1 import assessment_pb2 as pb

DEMO_TRIAL, DEMO_ITEM = Path(__file__).parent / "demo_trial", "block-5cm"
DEMO_SIDE: SideName = "right"
SIDE_CHOICE = click.Choice(["left", "right"], case_sensitive=False)

server_option = click.option(
    "--server", metavar="HOST:PORT", help="A running server. By default one is started."
)
_json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print the server's events as JSON Lines."
)
_overlay_option = click.option(
    "--overlay",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write an .mp4 with the landmarks and phases drawn on.",
)
TIME_RULES = {"5s": pb.TIME_RULE_FIVE_SECONDS, "norms": pb.TIME_RULE_NORMS}
time_rule_option = click.option(
    "--time-rule", type=click.Choice(list(TIME_RULES)), default="5s", help="What a 3 must beat."
)


@dataclass(frozen=True)
class _TrialOptions:
    item: str
    side: SideName
    server: str | None
    as_json: bool
    overlay: Path | None
    time_rule: str = "5s"
    mirrored: tuple[str, ...] = ()
    csv: Path | None = None


def _trial_options(command: Callable[..., None]) -> Callable[..., None]:
    options = [
        click.option(
            "--item",
            required=True,
            callback=lambda _context, _parameter, name: find_item(name.strip().lower()).name,
            help=", ".join(item.name for item in ITEMS),
        ),
        click.option("--side", required=True, type=SIDE_CHOICE, help="The tested arm."),
        time_rule_option,
        click.option(
            "--mirrored", multiple=True, metavar="VIEW", help="A view whose picture is flipped, or `all`."
        ),
        server_option,
        _json_option,
        _overlay_option,
        click.option(
            "--csv",
            type=click.Path(file_okay=False, path_type=Path),
            help="Write measures and 3D trajectories here.",
        ),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def _score(client: Client, source: Source, options: _TrialOptions) -> None:
    overlay = Overlay(source, options.overlay) if options.overlay else None
    events = client.assess(
        overlay or source,
        options.item,
        options.side,
        time_rule=TIME_RULES[options.time_rule],
        landmarks=overlay is not None,
        trajectories=options.csv is not None,
    )
    events = overlay.drawing(events) if overlay else events
    events = exporting(events, options.csv) if options.csv else events
    (print_json_lines if options.as_json else show_trial)(events)


def _score_recording(path: Path, realtime: bool, options: _TrialOptions) -> None:
    recording, overlay = Recording(path, realtime, options.mirrored), options.overlay
    if overlay and path.resolve() in (overlay.resolve(), overlay.resolve().parent):
        raise InputError(
            f"The overlay {overlay} would replace a view or be taken for one. Write it elsewhere."
        )
    with given_or_local(options.server) as running, Client(running.address) as client:
        _score(client, recording, options)


@click.command()
@server_option
@_json_option
@_overlay_option
def demo(**options: Any) -> None:
    """Watch a rendered trial being scored, at the pace at which it was performed."""
    click.echo("A rendered patient lifts the 5 cm block to the shelf, leaning forward to do it.", err=True)
    _score_recording(DEMO_TRIAL, True, _TrialOptions(DEMO_ITEM, DEMO_SIDE, **options))


@click.command()
@click.argument("path", type=click.Path(path_type=Path))
@_trial_options
@click.option("--realtime", is_flag=True, help="Send frames at the pace at which they were recorded.")
def assess(path: Path, realtime: bool, **options: Any) -> None:
    """Score PATH: one video, or a folder with a video for each view and an optional calibration.toml."""
    _score_recording(path, realtime, _TrialOptions(**options))


@click.command()
@click.option(
    "--camera",
    "cameras",
    multiple=True,
    default=["0"],
    show_default=True,
    metavar="[NAME=]DEVICE",
    help="A USB camera's number or path, or an rtsp:// URL. Repeat it for each view.",
)
@click.option(
    "--calibration",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A calibration.toml whose camera names match.",
)
@_trial_options
def capture(cameras: tuple[str, ...], calibration: Path | None, **given: Any) -> None:
    """Score a trial from live cameras. It ends when the task is completed, at Enter, or after 60 s."""
    options = _TrialOptions(**given)
    devices = dict(_named_device(camera, position) for position, camera in enumerate(cameras))
    if len(devices) < len(cameras):
        raise InputError("Two cameras have the same name.")
    with given_or_local(options.server) as running, Client(running.address) as client:
        client.describe()  # fails now, and not after the patient has started
        with LiveRig(devices, calibration, options.mirrored) as rig, _ended_by_keys(rig):
            click.echo("Recording. Enter ends the attempt; Ctrl-C interrupts it.", err=True)
            _score(client, rig, options)


def _named_device(camera: str, position: int) -> tuple[str, str]:
    name, separator, device = camera.partition("=")
    return (name, device) if separator and "/" not in name else (f"cam_{position}", camera)


@contextmanager
def _ended_by_keys(rig: LiveRig) -> Iterator[None]:
    def wait_for_enter() -> None:
        # Unbuffered, since a daemon thread that holds the buffer's lock would abort the exit.
        if os.read(sys.stdin.fileno(), 1):
            rig.stop()

    def interrupt(*_: object) -> None:
        rig.stop(interrupted=True)
        signal.signal(signal.SIGINT, previous)  # a second Ctrl-C quits at once

    if sys.platform != "win32" and sys.stdin.isatty():
        import termios

        termios.tcflush(sys.stdin, termios.TCIFLUSH)  # an Enter pressed during start-up is not the end
    threading.Thread(target=wait_for_enter, daemon=True).start()
    previous = signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
