"""The commands that score one trial: demo, assess and capture."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from aratlive.edge_client.client import Client, SideName
from aratlive.edge_client.display.overlay import Overlay
from aratlive.edge_client.display.terminal import print_json_lines, show_trial
from aratlive.edge_client.local_server import given_or_local
from aratlive.edge_client.sources.live_rig import LiveRig
from aratlive.edge_client.sources.recording import Recording
from aratlive.edge_client.sources.source import Source
from aratlive.models.arat.items import SCORED_ITEMS, find_item
from aratlive.models.errors import InputError

DEMO_TRIAL, DEMO_ITEM = Path(__file__).parent / "demo_trial", "block-5cm"
DEMO_SIDE: SideName = "right"
SIDE_CHOICE = click.Choice(["left", "right"], case_sensitive=False)

server_option = click.option(
    "--server", metavar="HOST:PORT", help="A running server. By default one is started."
)
_item_option = click.option(
    "--item",
    required=True,
    callback=lambda _context, _parameter, name: find_item(name.strip().lower()).name,
    help=", ".join(item.name for item in SCORED_ITEMS),
)
_side_option = click.option("--side", required=True, type=SIDE_CHOICE, help="The tested arm.")
_json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print the server's events as JSON Lines."
)
_overlay_option = click.option(
    "--overlay",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write an .mp4 with the landmarks and phases drawn on.",
)


def _score(
    client: Client, source: Source, item: str, side: SideName, as_json: bool, overlay: Overlay | None
) -> None:
    events = client.assess(overlay or source, item, side, landmarks=overlay is not None)
    (print_json_lines if as_json else show_trial)(overlay.drawing(events) if overlay else events)


def _score_recording(
    path: Path,
    item: str,
    side: SideName,
    server: str | None,
    realtime: bool,
    as_json: bool,
    overlay: Path | None,
) -> None:
    recording = Recording(path, realtime)
    if overlay and path.resolve() in (overlay.resolve(), overlay.resolve().parent):
        raise InputError(
            f"The overlay {overlay} would replace a view or be taken for one. Write it elsewhere."
        )
    drawn = Overlay(recording, overlay) if overlay else None
    with given_or_local(server) as running, Client(running.address) as client:
        _score(client, recording, item, side, as_json, drawn)


@click.command()
@server_option
@_json_option
@_overlay_option
def demo(server: str | None, as_json: bool, overlay: Path | None) -> None:
    """Watch a rendered trial being scored, at the pace at which it was performed."""
    click.echo("A rendered patient lifts the 5 cm block to the shelf, leaning forward to do it.", err=True)
    _score_recording(DEMO_TRIAL, DEMO_ITEM, DEMO_SIDE, server, True, as_json, overlay)


@click.command()
@click.argument("path", type=click.Path(path_type=Path))
@_item_option
@_side_option
@server_option
@click.option("--realtime", is_flag=True, help="Send frames at the pace at which they were recorded.")
@_json_option
@_overlay_option
def assess(
    path: Path,
    item: str,
    side: SideName,
    server: str | None,
    realtime: bool,
    as_json: bool,
    overlay: Path | None,
) -> None:
    """Score PATH: one video, or a folder with a video for each view and an optional calibration.toml."""
    _score_recording(path, item, side, server, realtime, as_json, overlay)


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
@_item_option
@_side_option
@server_option
@_json_option
@_overlay_option
def capture(
    cameras: tuple[str, ...],
    calibration: Path | None,
    item: str,
    side: SideName,
    server: str | None,
    as_json: bool,
    overlay: Path | None,
) -> None:
    """Score a trial from live cameras. It ends when the task is completed, at Enter, or after 60 s."""
    devices = dict(_named_device(camera, position) for position, camera in enumerate(cameras))
    if len(devices) < len(cameras):
        raise InputError("Two cameras have the same name.")
    with given_or_local(server) as running, Client(running.address) as client:
        client.describe()  # fails now, and not after the patient has started
        with LiveRig(devices, calibration) as rig, _ended_by_keys(rig):
            drawn = Overlay(rig, overlay) if overlay else None
            click.echo("Recording. Enter ends the attempt; Ctrl-C interrupts it.", err=True)
            _score(client, rig, item, side, as_json, drawn)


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
