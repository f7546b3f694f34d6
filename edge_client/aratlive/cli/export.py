"""The export command."""

from pathlib import Path
from uuid import UUID

import click

from aratlive.cli.erase import find_patient
from aratlive.edge_client.access import Access
from aratlive.edge_client.client import Client
from aratlive.edge_client.export.fhir import fhir
from aratlive.edge_client.export.redcap import DICTIONARY_WARNING, field_names, redcap
from aratlive.edge_client.export.report import report_page
from aratlive.edge_client.export.spreadsheet import tidy_csv
from aratlive.edge_client.export.visits import full_visit, patient_visits
from aratlive.edge_client.local_server import given_or_local
from aratlive.edge_client.options import server_option
from aratlive.edge_client.toml_file import read_toml
from aratlive.models.errors import InputError
from aratlive.models.folders import write_private

_FORMATS = ("csv", "redcap", "fhir", "report")


@click.command()
@click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="A folder. No file in it is replaced.",
)
@click.option(
    "--format",
    "formats",
    multiple=True,
    type=click.Choice(_FORMATS, case_sensitive=False),
    help="Default: csv, redcap and fhir.",
)
@click.option("--patient", metavar="CODE", help="Default: every patient.")
@click.option("--visit", type=click.UUID, help="Only this one.")
@click.option("--include-unsigned", is_flag=True, help="They are marked as preliminary.")
@click.option(
    "--field-names",
    "mapping",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="For REDCap: a TOML file of ours = theirs.",
)
@server_option
def export(
    out: Path,
    formats: tuple[str, ...],
    patient: str | None,
    visit: UUID | None,
    include_unsigned: bool,
    mapping: Path | None,
    server: Access | None,
) -> None:
    """Write signed visits as tidy CSV, a REDCap import with its data dictionary, FHIR R4B, or reports."""
    names = field_names(read_toml(mapping) if mapping else {})
    with given_or_local(server, keep=True) as running, Client(running.access) as client:
        everyone = patient_visits(client, "" if patient is None else find_patient(client, patient).id)
        asked = [one for one in everyone if visit in (None, UUID(one.id))]
        chosen = [
            full_visit(client, one.id) for one in asked if one.HasField("signature") or include_unsigned
        ]
    if len(chosen) < len(asked):
        click.echo(
            f"Unsigned visits left out: {len(asked) - len(chosen)}. --include-unsigned marks them "
            "as preliminary.",
            err=True,
        )
    if not chosen:
        raise InputError("There is no such visit to export.")
    files: dict[str, bytes] = {}
    for kind in formats or _FORMATS[:3]:
        if kind != "report":
            files |= (
                redcap(chosen, names) if kind == "redcap" else {"csv": tidy_csv, "fhir": fhir}[kind](chosen)
            )
        for full in chosen if kind == "report" else ():
            files[f"report-{full.date}-{full.visit.id}.html"] = report_page(full)
    if taken := [name for name in files if (out / name).exists()]:
        raise InputError(f"{out / taken[0]} exists. Choose another folder.")
    out.mkdir(mode=0o700, parents=True, exist_ok=True)
    for name, data in files.items():
        write_private(out / name, data)
        click.echo(out / name)
    if "redcap_dictionary.csv" in files:
        click.echo(DICTIONARY_WARNING, err=True)
