"""The commands for what waits on this machine: resend, and the spool's list and discard."""

import sys
import time
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import click

from aratlive.edge_client.access import Access
from aratlive.edge_client.client import Client, ServerError
from aratlive.edge_client.delivery import REFUSED_KEPT_DAYS, Resent, resend_waiting
from aratlive.edge_client.display.terminal import headline
from aratlive.edge_client.local_server import given_or_local
from aratlive.edge_client.options import patience_option, server_option
from aratlive.edge_client.spool import (
    SpooledTrial,
    UnreadableTrial,
    refusal_file,
    spool_folder,
    waiting_paths,
)
from aratlive.edge_client.spool_folders import all_folders, folder_for, server_name
from aratlive.edge_client.visit.courier import deliver_left_behind
from aratlive.edge_client.visit.journal import journal_files, read_state
from aratlive.edge_client.visit.state import VisitState
from aratlive.models.errors import InputError
from aratlive.v1 import assessment_pb2 as pb


def _send_trials(client: Client, folder: Path, patience_s: float) -> bool:
    """Reports on each trial. Gives whether all went well."""
    all_well = True
    for path, outcome in resend_waiting(client, folder, patience_s):
        if not isinstance(outcome, Resent):
            all_well = all_well and isinstance(outcome, ServerError) and outcome.erased
            click.echo(f"{path} is {'kept' if path.exists() else 'deleted'}: {outcome}", err=True)
            continue
        result = outcome.assessment
        click.echo(f"{result.trial_id}  {result.item}  {headline(result)}", err=True)
        if outcome.lost_bytes:
            all_well = False
            click.echo(
                f"Its file was damaged, and {outcome.lost_bytes} bytes were lost. All the rest is stored, "
                "as an interrupted trial. Check this disk.",
                err=True,
            )
        elif outcome.mended_bits:
            click.echo("Its file was damaged, and was mended in full. Check this disk.", err=True)
    return all_well


def _folder_named(name: str) -> Path:
    for folder in all_folders():
        if name in (server_name(folder), folder.name):
            return folder
    if (folder := spool_folder(name)).exists():
        return folder
    raise InputError(f"Nothing waits for {name!r}. `aratlive spool list` names the servers.")


def _waiting_visits(folder: Path) -> list[VisitState]:
    states = map(read_state, journal_files(folder))
    return [state for state in states if state and (state.has_mail or state.conflicts)]


def _has_work(folder: Path) -> bool:
    return bool(waiting_paths(folder) or _waiting_visits(folder))


def send_waiting(client: Client, folder: Path, patience_s: float) -> bool:
    """A trial needs its visit to be there first, and a score given by eye is then linked to its trial."""
    deadline_s = time.monotonic() + patience_s
    while deliver_left_behind(client, folder) and time.monotonic() < deadline_s and _is_away(client):
        time.sleep(0.5)
    all_well = _send_trials(client, folder, max(deadline_s - time.monotonic(), 0))
    for problem in deliver_left_behind(client, folder):
        click.echo(problem, err=True)
    for state in _waiting_visits(folder):
        all_well = False
        click.echo(f"Visit {state.id} {_visit_description(state)}.", err=True)
    return all_well


def _is_away(client: Client) -> bool:
    try:
        client.describe(timeout_s=3)
    except ServerError as error:
        return error.retryable
    return False


def _visit_description(state: VisitState) -> str:
    if state.conflicts:
        return "has changes that were not saved: open it in the console"
    return f"waits with {len(state.changes)} {'change' if len(state.changes) == 1 else 'changes'}"


@click.command()
@server_option
@click.option(
    "--from",
    "earlier",
    metavar="SERVER",
    help="Send what waits for this server instead, as `spool list` names it. For one that has moved.",
)
@patience_option
def resend(server: Access | None, earlier: str | None, retry_for: float) -> None:
    """Send the trials and the console's visits that are waiting for this server."""
    folder = _folder_named(earlier) if earlier else folder_for(server)
    others = [server_name(other) for other in all_folders() if other != folder and _has_work(other)]
    for name in others:
        click.echo(
            f"Something waits for another server, {name}. If this is that server, add --from {name}", err=True
        )
    if not _has_work(folder):
        if others:
            sys.exit(1)
        click.echo("No trial is waiting for this server.", err=True)
        return
    with given_or_local(server, keep=True) as running, Client(running.access) as client:
        sys.exit(not send_waiting(client, folder, retry_for))


@click.group()
def spool() -> None:
    """List or discard the trials that wait to be sent."""


def _description(path: Path) -> str:
    try:
        trial = SpooledTrial.open(path)
    except UnreadableTrial as error:
        return f"unreadable: {error}"
    if trial is None:
        return "being captured or sent"
    start = trial.start
    trial.close()
    words = [f"{start.item}, {pb.Side.Name(start.side).removeprefix('SIDE_').lower()} arm"]
    if start.visit_id:
        words.append(f"visit {start.visit_id}")
    if trial.lost_bytes:
        words.append(f"damaged: {trial.lost_bytes} bytes are lost")
    if (refusal := refusal_file(path)).exists():
        cause = refusal.read_text(encoding="utf-8", errors="replace")
        words.append(f"refused, and deleted if it still is after {REFUSED_KEPT_DAYS} days: {cause}")
    return ", ".join(words)


@spool.command("list")
def list_waiting() -> None:
    """Show what waits for each server, and why if it was refused."""
    folders = [folder for folder in all_folders() if _has_work(folder)]
    if not folders:
        click.echo("Nothing is waiting.", err=True)
    for folder in folders:
        click.echo(f"For {server_name(folder)}:")
        for state in _waiting_visits(folder):
            click.echo(f"  Visit {state.id} {_visit_description(state)}")
        for path in waiting_paths(folder):
            with suppress(FileNotFoundError):  # it has just been delivered
                status = path.stat()
                when = datetime.fromtimestamp(status.st_mtime).strftime("%Y-%m-%d %H:%M")
                click.echo(f"  {path.stem}  {when}  {status.st_size / 1e6:.1f} MB  {_description(path)}")


@spool.command()
@click.argument("ids", metavar="ID...", nargs=-1, required=True)
@click.confirmation_option(prompt="A discarded trial is lost for good. Discard?")
def discard(ids: tuple[str, ...]) -> None:
    """Delete waiting trials, by the ids that `spool list` shows."""
    paths = {path.stem.lower(): path for folder in all_folders() for path in waiting_paths(folder)}
    if unknown := [one for one in ids if one.lower() not in paths]:
        raise InputError(f"No trial {unknown[0]!r} is waiting. `aratlive spool list` shows the ids.")
    for one in dict.fromkeys(map(str.lower, ids)):
        if (trial := SpooledTrial.claim(paths[one])) is None:
            raise InputError(f"Trial {one} is being captured or sent. Try again when that has ended.")
        trial.delete()
        click.echo(f"Discarded {one}.")
