"""The erasure command."""

from uuid import UUID

import click

from aratlive.edge_client.access import Access
from aratlive.edge_client.client import Client
from aratlive.edge_client.local_server import given_or_local
from aratlive.edge_client.options import server_option
from aratlive.models.errors import InputError
from aratlive.v1 import records_pb2 as rpb


def find_patient(client: Client, code: str) -> rpb.Patient:
    found = client.call(client.records.ListPatients, rpb.ListPatientsRequest(code=code)).patients
    if not (code.strip() and found):
        raise InputError(f"No patient has the code {code!r}.")
    return found[0]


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
            client.call(
                client.records.ErasePatient,
                rpb.ErasePatientRequest(patient_id=find_patient(client, patient).id),
            )
        else:
            client.call(client.records.EraseTrial, rpb.EraseTrialRequest(trial_id=str(trial)))
    click.echo("Erased. Backups and exports that were made earlier still hold it.")
