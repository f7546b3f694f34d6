"""The commands that score trials: demo, assess and capture."""

import math
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from uuid import UUID

import click
from grpc import StatusCode

from aratlive.cli.spool import send_waiting
from aratlive.edge_client.access import Access
from aratlive.edge_client.client import Client, ServerError, start_message
from aratlive.edge_client.delivery import deliver, spool
from aratlive.edge_client.demo import DEMO_ITEM, DEMO_SIDE, DEMO_TRIAL
from aratlive.edge_client.display.csv_export import check_folder, exporting
from aratlive.edge_client.display.overlay import Overlay
from aratlive.edge_client.display.terminal import print_json_lines, show_trial
from aratlive.edge_client.local_server import given_or_local
from aratlive.edge_client.options import (
    SIDE_CHOICE,
    TIME_RULES,
    patience_option,
    rig_option,
    server_option,
    time_rule_option,
)
from aratlive.edge_client.reruns import take_over_earlier_run
from aratlive.edge_client.sources.live_rig import LiveRig, Take
from aratlive.edge_client.sources.preparation import preparation
from aratlive.edge_client.sources.recording import Recording
from aratlive.edge_client.sources.rig_config import Rig, load_rig
from aratlive.edge_client.sources.source import SideName, Source
from aratlive.edge_client.spool import SpooledTrial, waiting_paths
from aratlive.edge_client.spool_folders import folder_for
from aratlive.edge_client.toml_file import validated
from aratlive.models.errors import InputError
from aratlive.models.protocol.items import ITEMS, find_item
from aratlive.v1 import assessment_pb2 as pb

_json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print the server's events as JSON Lines."
)
_overlay_option = click.option(
    "--overlay",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write an .mp4 with the landmarks and phases drawn on.",
)


@dataclass(frozen=True)
class _TrialOptions:
    item: str
    side: SideName
    server: Access | None
    as_json: bool
    overlay: Path | None
    time_rule: str = "5s"
    mirrored: tuple[str, ...] = ()
    csv: Path | None = None
    visit: UUID | None = None
    trial_id: UUID | None = None
    landmarks_only: bool = False
    encode_h264: bool = False
    record: bool = True
    retry_for: float = math.inf

    def __post_init__(self) -> None:
        if self.csv:
            check_folder(self.csv)

    @property
    def spool(self) -> Path:
        return folder_for(self.server)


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
        click.option("--visit", type=click.UUID, help="The visit that the trial belongs to."),
        click.option("--trial-id", type=click.UUID, help="Default: a new one."),
        click.option("--landmarks-only", is_flag=True, help="Track here, and send no pixels."),
        click.option("--encode-h264", is_flag=True, help="Send H.264 where the source has none of its own."),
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


def _preparing(options: _TrialOptions, rig: Rig | None = None) -> Callable[[Source], Source]:
    prepare = preparation(
        options.landmarks_only or bool(rig and rig.landmarks_only),
        options.encode_h264 or bool(rig and rig.encode_h264),
    )
    return lambda source: prepare(source, options.item, options.side)


def _score(
    client: Client,
    pictures: Source,
    prepare: Callable[[Source], Source],
    options: _TrialOptions,
    replay: Callable[[], Source] | None = None,
) -> None:
    """`replay` gives the same pictures again, at full speed. Live cameras have none."""
    overlay = Overlay(pictures, options.overlay) if options.overlay else None
    source = prepare(overlay or pictures)
    start = start_message(
        source,
        options.item,
        options.side,
        time_rule=TIME_RULES[options.time_rule],
        visit_id=str(options.visit or ""),
        trial_id=str(options.trial_id or ""),
        record=options.record,
        landmarks=overlay is not None,
        trajectories=options.csv is not None,
    )
    if replay and options.record:
        take_over_earlier_run(start, lambda: prepare(replay()), keep_id=options.trial_id is not None)
    with _events(client, start, source, replay is None, options) as events:
        events = overlay.drawing(events) if overlay else events
        events = exporting(events, options.csv) if options.csv else events
        (print_json_lines if options.as_json else show_trial)(events)


@contextmanager
def _events(
    client: Client, start: pb.Start, source: Source, is_live: bool, options: _TrialOptions
) -> Iterator[Iterator[pb.AssessResponse]]:
    if start.unrecorded:
        yield client.stream(start, source.steps(), source.task_completed)
        return
    trial = spool(options.spool, start, source)
    try:
        yield deliver(client, trial, options.retry_for, source.task_completed)
    except Exception as error:
        if not is_live and (trial.error or not (isinstance(error, ServerError) and error.retryable)):
            trial.delete()  # the recording itself is still there
        else:
            if is_live and not trial.is_recorded:
                click.echo(f"{error}\nRecording goes on until the attempt is over.", err=True)
            trial.wait_until_recorded()  # the patient's attempt is not lost for the server's refusal
        raise
    finally:
        _leave(trial, is_live)


def _leave(trial: SpooledTrial, is_live: bool) -> None:
    """Says what is left of a trial that was not stored."""
    if trial.is_deleted:
        return
    if trial.on_disk:
        trial.close()
        words = f"The trial is kept in {trial.path}. `aratlive resend` sends it."
    elif is_live and trial.path.exists():
        trial.close()
        words = "The spool could not be written, so only the trial's start is kept. Repeat the attempt."
    else:
        trial.delete()
        remedy = "Repeat the attempt." if is_live else "Run this command again."
        words = f"The spool could not be written, so the trial is lost. {remedy}"
    click.echo(words, err=True)


def _score_recording(path: Path, realtime: bool, options: _TrialOptions) -> None:
    opened = partial(Recording, path, mirrored=options.mirrored, pass_through=True)
    recording, overlay = opened(realtime=realtime), options.overlay
    if overlay and path.resolve() in (overlay.resolve(), overlay.resolve().parent):
        raise InputError(
            f"The overlay {overlay} would replace a view or be taken for one. Write it elsewhere."
        )
    with given_or_local(options.server, keep=options.record) as running, Client(running.access) as client:
        prepare = _preparing(options)
        _score(client, recording, prepare, options, opened)


@click.command()
@server_option
@_json_option
@_overlay_option
@click.option(
    "--console", is_flag=True, help="Open the clinician's console, with recorded trials for cameras."
)
@click.pass_context
def demo(context: click.Context, /, console: bool, **options: Any) -> None:
    """Watch a rendered trial being scored, at the pace at which it was performed. Nothing is kept."""
    if console:
        from aratlive.edge_client.console.commands import console as open_console

        context.invoke(open_console, demo=True)
        return
    click.echo("A rendered patient lifts the 5 cm block to the shelf, leaning forward to do it.", err=True)
    _score_recording(DEMO_TRIAL, True, _TrialOptions(DEMO_ITEM, DEMO_SIDE, record=False, **options))


@click.command()
@click.argument("path", type=click.Path(path_type=Path))
@_trial_options
@click.option("--realtime", is_flag=True, help="Send frames at the pace at which they were recorded.")
@click.option(
    "--record/--no-record", default=True, show_default=True, help="Whether the server stores the result."
)
@patience_option
def assess(path: Path, realtime: bool, **options: Any) -> None:
    """Score PATH: one video, or a folder with a video for each view and an optional calibration.toml."""
    _score_recording(path, realtime, _TrialOptions(**options))


@click.command()
@rig_option
@click.option(
    "--camera",
    "cameras",
    multiple=True,
    metavar="[NAME=]DEVICE",
    help="Instead of a rig: a USB camera's number or path, or an rtsp:// URL. Repeat it for each view.",
)
@click.option(
    "--calibration", type=click.Path(exists=True, dir_okay=False, path_type=Path), help="With --camera."
)
@_trial_options
def capture(rig_file: Path | None, cameras: tuple[str, ...], calibration: Path | None, **given: Any) -> None:
    """Score a trial from live cameras. It ends when the task is completed, at Enter, or after 60 s."""
    options = _TrialOptions(**given)
    if rig_file and cameras:
        raise click.UsageError("Give --rig or --camera, not both.")
    rig = _rig_of(cameras) if cameras else load_rig(rig_file)
    rig.calibration = calibration or rig.calibration
    for flipped in map(str.casefold, options.mirrored):
        if not (
            named := [camera for name, camera in rig.cameras.items() if flipped in ("all", name.casefold())]
        ):
            raise InputError(
                f"There is no view named {flipped!r} to be mirrored. The views: {', '.join(rig.cameras)}."
            )
        for camera in named:
            camera.mirrored = True
    with given_or_local(options.server, keep=True) as running, Client(running.access) as client:
        _check_access(client)
        prepare = _preparing(options, rig)
        with LiveRig(rig) as live, _ended_by_keys(take := live.take(pass_through=True)):
            click.echo("Recording. Enter ends the attempt; Ctrl-C interrupts it.", err=True)
            _score(client, take, prepare, options)
        if waiting := len(waiting_paths(options.spool)):
            click.echo(f"Earlier trials are waiting in the spool: {waiting}. Sending them.", err=True)
            send_waiting(client, options.spool, 0)


def _check_access(client: Client) -> None:
    """A wrong token is told now, and not after the patient has started. An absent server can wait."""
    try:
        client.describe(timeout_s=2)
    except ServerError as error:
        if error.code in (StatusCode.UNAUTHENTICATED, StatusCode.PERMISSION_DENIED):
            raise


def _rig_of(cameras: tuple[str, ...]) -> Rig:
    devices = {}
    for position, camera in enumerate(cameras):
        name, separator, device = camera.partition("=")
        name, device = (name, device) if separator and "/" not in name else (f"cam_{position}", camera)
        devices[name] = {"device": device}
    if len(devices) < len(cameras):
        raise InputError("Two cameras have the same name.")
    return validated(Rig, {"cameras": devices}, "--camera:")


@contextmanager
def _ended_by_keys(take: Take) -> Iterator[None]:
    def wait_for_enter() -> None:
        # Unbuffered, since a daemon thread that holds the buffer's lock would abort the exit.
        if os.read(sys.stdin.fileno(), 1):
            take.stop()

    def interrupt(*_: object) -> None:
        take.stop(interrupted=True)
        signal.signal(signal.SIGINT, previous)  # a second Ctrl-C quits, and leaves the trial in the spool

    if sys.platform != "win32" and sys.stdin.isatty():
        import termios

        termios.tcflush(sys.stdin, termios.TCIFLUSH)  # an Enter pressed during start-up is not the end
    threading.Thread(target=wait_for_enter, daemon=True).start()
    previous = signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
