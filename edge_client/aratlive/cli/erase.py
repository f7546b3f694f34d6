"""The erasure command."""

from collections.abc import Callable, Collection
from typing import Any
from uuid import UUID

import click

from aratlive.edge_client.access import Access
from aratlive.edge_client.client import ERASURE_TIMEOUT_S, Client, ServerError
from aratlive.edge_client.export.visits import patient_visits
from aratlive.edge_client.local_server import given_or_local
from aratlive.edge_client.options import server_option
from aratlive.edge_client.spool import SpooledTrial, waiting_paths
from aratlive.edge_client.spool_folders import all_folders, folder_for
from aratlive.edge_client.visit.courier import deliver_left_behind
from aratlive.edge_client.visit.journal import journal_files, read_state
from aratlive.models.errors import InputError
from aratlive.v1 import records_pb2 as rpb


def find_patient(client: Client, code: str) -> rpb.Patient:
    found = client.call(client.records.ListPatients, rpb.ListPatientsRequest(code=code)).patients
    if not (code.strip() and found):
        raise InputError(f"No patient has the code {code!r}.")
    return found[0]


def _purge_spool(visit_ids: Collection[str], trial_ids: Collection[str]) -> None:
    """What another process is sending is deleted by that, when the server tells it of the erasure."""
    doomed = set(trial_ids)
    for folder in all_folders():
        for path in journal_files(folder):
            if path.stem in visit_ids:
                state = read_state(path)
                doomed |= {attempt.trial_id for attempt in state.attempts} if state else set()
                path.unlink(missing_ok=True)
        for path in waiting_paths(folder):  # by name first, since a damaged file may not say whose it is
            if path.stem in doomed and (trial := SpooledTrial.claim(path)):
                trial.delete()
        for trial in SpooledTrial.waiting(folder):
            if trial.start.visit_id in visit_ids:
                trial.delete()
            else:
                trial.close()


def _erase(client: Client, method: Any, request: Any, purge: Callable[[], None]) -> None:
    try:
        client.call(method, request, ERASURE_TIMEOUT_S)
    except ServerError as error:
        if error.erased:
            purge()
        raise
    purge()


@click.command()
@click.option("--patient", metavar="CODE", help="With all their visits, trials, video and ratings.")
@click.option("--trial", type=click.UUID, help="One that belongs to no visit.")
@server_option
@click.confirmation_option(prompt="This cannot be undone. Erase?")
def erase(patient: str | None, trial: UUID | None, server: Access | None) -> None:
    """Erase a patient, or a trial. Only the fact of the erasure is kept."""
    if (patient is None) == (trial is None):
        raise click.UsageError("Give --patient or --trial.")
    with given_or_local(server, keep=True) as running, Client(running.access) as client:
        if patient is not None:
            # A visit that waits here would otherwise bring the patient back when it is delivered.
            deliver_left_behind(client, folder_for(server))
            patient_id = find_patient(client, patient).id
            visit_ids = {visit.id for visit in patient_visits(client, patient_id)}
            request = rpb.ErasePatientRequest(patient_id=patient_id)
            _erase(client, client.records.ErasePatient, request, lambda: _purge_spool(visit_ids, ()))
        else:
            asked = rpb.EraseTrialRequest(trial_id=str(trial))
            _erase(client, client.records.EraseTrial, asked, lambda: _purge_spool((), [str(trial)]))
    click.echo(
        "Erased, here and on the server. Another room deletes what it holds when it next reaches the server. "
        "Backups and exports that were made earlier still hold it."
    )
