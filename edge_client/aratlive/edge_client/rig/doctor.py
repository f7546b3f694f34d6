"""The command that checks a room before a patient sits down."""

import sys
import time
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import click

from aratlive.edge_client.access import Access
from aratlive.edge_client.client import Client
from aratlive.edge_client.local_server import given_or_local
from aratlive.edge_client.options import SIDE_CHOICE, rig_option, server_option
from aratlive.edge_client.rig.checks import Check, check_feeds, check_framing, check_scenery, check_server
from aratlive.edge_client.sources.live_rig import LiveRig
from aratlive.edge_client.sources.rig_config import load_rig
from aratlive.edge_client.spool import spool_folder
from aratlive.models.errors import AratliveError
from aratlive.models.protocol.vocabulary import Side
from aratlive.models.runtime.backends import BACKEND_NAMES

_WATCH_S = 2.0


def _room(rig_file: Path | None, sides: list[Side]) -> Iterator[Check]:
    try:
        rig = load_rig(rig_file)
        with LiveRig(rig) as live:
            listening = {feed: feed.listen() for feed in live.feeds}
            time.sleep(_WATCH_S)
            for feed, shots in listening.items():
                feed.stop_listening(shots)
    except AratliveError as error:
        yield Check("Cameras", False, str(error).rstrip("."))
        return
    footage = {feed.name: list(filter(None, feed.shots(shots))) for feed, shots in listening.items()}
    yield from check_feeds(live.cameras, footage, _WATCH_S)
    if rig.calibration:
        yield from check_scenery(live.cameras, footage, rig.calibration)
    elif len(rig.cameras) > 1:
        yield Check(
            "Calibration", False, "There is none, so only one view is used", "Run `aratlive calibrate`."
        )
    for side in sides:
        yield from check_framing(
            live.cameras, footage, side, {name: rig.view(name, side.value) for name in rig.cameras}
        )


def _server(server: Access | None, backend: str) -> Iterator[Check]:
    try:
        with given_or_local(server, "--backend", backend) as running, Client(running.access) as client:
            yield from check_server(client)
    except AratliveError as error:
        yield Check("Server", False, str(error).rstrip("."))
    waiting = len(list(spool_folder(server.address if server else None).glob("*.trial")))
    yield Check("Spool", not waiting, f"{waiting} trials are waiting", "Run `aratlive resend`.")


@click.command()
@rig_option
@click.option("--side", type=SIDE_CHOICE, help="The arm to check the framing for. Default: both.")
@server_option
@click.option(
    "--backend", type=click.Choice(BACKEND_NAMES), default="auto", help="For the server that is started."
)
def doctor(rig_file: Path | None, side: str | None, server: Access | None, backend: str) -> None:
    """Check the cameras, their framing and calibration, and the server. Have someone sit at the table."""
    failures = 0
    for check in chain(_room(rig_file, [Side(side)] if side else list(Side)), _server(server, backend)):
        failures += check.passed is False
        mark = {True: "ok  ", False: "FAIL", None: "?   "}[
            check.passed if check.passed is None else bool(check.passed)
        ]
        click.echo(
            f"{mark} {check.name}: {check.finding}. {check.advice if check.passed is False else ''}".rstrip()
        )
    click.echo(f"Checks that failed: {failures}." if failures else "Ready.")
    sys.exit(bool(failures))
