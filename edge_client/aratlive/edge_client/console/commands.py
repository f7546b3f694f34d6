"""The console command."""

import logging
import re
import secrets
import socket
import tempfile
import webbrowser
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import click
import waitress

from aratlive.edge_client.access import Access
from aratlive.edge_client.client import Client
from aratlive.edge_client.console.cameras import Cameras, LiveCameras, RecordedCameras
from aratlive.edge_client.console.outbox import Outbox
from aratlive.edge_client.console.station import Station
from aratlive.edge_client.console.viewfinder import Viewfinder
from aratlive.edge_client.console.visit_api import visit_api
from aratlive.edge_client.console.web import MAX_REQUEST_BYTES, create_app
from aratlive.edge_client.demo import DEMO_TRIAL
from aratlive.edge_client.local_server import given_or_local
from aratlive.edge_client.options import TIME_RULES, rig_option, server_option, time_rule_option
from aratlive.edge_client.sources.preparation import preparation
from aratlive.edge_client.sources.rig_config import load_rig
from aratlive.edge_client.spool import spool_folder
from aratlive.edge_client.spool_folders import folder_for
from aratlive.edge_client.visit.journal import Journal
from aratlive.models.errors import InputError, SetupError
from aratlive.models.folders import data_dir, write_private

_PORT = 8457


def _lasting_key() -> str:
    """Kept, like the port, so that an open page works again when the console is restarted."""
    path = data_dir() / "console.key"
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with suppress(FileExistsError):
        write_private(path, secrets.token_urlsafe(32).encode())
    if len(key := path.read_text(encoding="ascii")) < 32:
        raise SetupError(f"{path} is damaged. Delete it, and a new one is made.")
    return key


def _check_pin(client: Client, pin: str) -> None:
    """With the server away, the pin is left for the server to hold each trial to."""
    if not re.fullmatch("[0-9a-f]{0,64}", pin):
        raise InputError(
            "--pin-bundle takes a bundle's checksum, or its start, as `aratlive doctor` prints it."
        )
    description = client.describe_unless_away(timeout_s=5) if pin else None
    if description and not (served := description.provenance.bundle_sha256).startswith(pin):
        raise InputError(f"The server's bundle is {served}, not the pinned one.")


@click.command()
@rig_option
@server_option
@time_rule_option
@click.option("--port", type=click.IntRange(0, 65535), help=f"On loopback. Default: {_PORT}.")
@click.option("--bundle", type=click.Path(path_type=Path), help="For the server that is started.")
@click.option(
    "--pin-bundle",
    metavar="SHA256",
    default="",
    help="For a study: new visits can be scored only by this bundle.",
)
@click.option(
    "--blinded", is_flag=True, help="Only rate trials, without the machine's or other raters' answers."
)
@click.option("--browser/--no-browser", default=True, show_default=True, help="Whether to open the page.")
@click.option(
    "--demo", is_flag=True, help="Use recorded trials for cameras. With no --server, nothing is kept."
)
def console(
    rig_file: Path | None,
    server: Access | None,
    time_rule: str,
    port: int | None,
    bundle: Path | None,
    pin_bundle: str,
    blinded: bool,
    browser: bool,
    demo: bool,
) -> None:
    """Run, review, sign and export a whole ARAT, in a web page."""
    if bundle and server:
        raise click.UsageError("A running server has its own bundle. Give --bundle or --server, not both.")
    rig = None if demo else load_rig(rig_file)
    recordings = [DEMO_TRIAL, *(Path(__file__).parent / "demo_trials").iterdir()]
    cameras: Cameras = LiveCameras(rig) if rig else RecordedCameras(recordings)
    try:
        listener = socket.create_server(("127.0.0.1", _PORT * (not demo) if port is None else port))
    except OSError as error:
        raise SetupError(
            f"Cannot use that port ({error.strerror}). Is a console already open? Or give --port."
        ) from error
    with ExitStack() as stack:
        options = ["--bundle", str(bundle)] if bundle else []
        running = stack.enter_context(given_or_local(server, *options, keep=not demo, restart=True))
        client = stack.enter_context(Client(running.access)).as_rater("", blinded)
        _check_pin(client, pin_bundle := pin_bundle.lower())
        # Neither a demo nor a blinded rater may send the real trials that are waiting.
        if blinded or (demo and not server):
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "spool"
        elif demo:
            folder = data_dir() / "demo" / spool_folder(running.access.address).name
        else:
            folder = folder_for(server)
        journal = Journal.first_free(folder)
        outbox = Outbox(client, journal, folder)
        track = preparation(bool(rig and rig.landmarks_only), bool(rig and rig.encode_h264))
        station = Station(client, cameras, journal, outbox, folder, track, TIME_RULES[time_rule])
        viewfinder = stack.enter_context(closing(Viewfinder(cameras)))
        stack.callback(station.close)
        api = visit_api(journal, outbox, station, viewfinder, pin_bundle)
        app = create_app(client, api, key := _lasting_key(), demo)
        outbox.start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/#key={key}"
        click.echo(f"The console is at {url}\nCtrl-C closes it.")
        if browser:
            webbrowser.open(_forwarding_page(url, Path(stack.enter_context(tempfile.TemporaryDirectory()))))
        logging.getLogger("waitress").setLevel(logging.ERROR)
        waitress.serve(
            app, sockets=[listener], threads=16, max_request_body_size=MAX_REQUEST_BYTES, _quiet=True
        )


def _forwarding_page(url: str, folder: Path) -> str:
    """A browser's command line can be read by other users, so the key is not put on it."""
    (page := folder / "console.html").write_text(
        f'<meta http-equiv="refresh" content="0;url={url}">', encoding="ascii"
    )
    return page.as_uri()
