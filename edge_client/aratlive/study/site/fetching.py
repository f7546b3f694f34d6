"""Gets an assessment, with its movement, of each trial that a ratings sheet names."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from uuid import UUID

import click

from aratlive.edge_client.client import SIDES, Client, ServerError
from aratlive.edge_client.sources.recording import Recording
from aratlive.models.errors import InputError
from aratlive.study.site.ratings_sheet import RatedTrial, Sheet
from aratlive.v1 import assessment_pb2 as pb
from aratlive.v1 import records_pb2 as rpb

TRIALS_AT_ONCE = 3

recordings_option = click.option(
    "--recordings",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="The folder that the sheet's paths start from. Default: the sheet's own.",
)


def locate(sheet: Sheet, folder: Path) -> list[Recording | UUID]:
    """All at once, so that a wrong name stops the command before its slow part."""
    found: list[Recording | UUID] = []
    for trial in sheet.trials:
        try:
            found.append(_stored_id(trial, folder) or Recording(folder / trial.name))
        except InputError as error:
            raise InputError(f"Row {trial.line}: {error}") from None
    return found


def _stored_id(trial: RatedTrial, folder: Path) -> UUID | None:
    try:
        return None if (folder / trial.name).exists() else UUID(trial.name)
    except ValueError:
        return None


def any_stored(places: list[Recording | UUID]) -> bool:
    return any(isinstance(place, UUID) for place in places)


def assessments(
    client: Client,
    sheet: Sheet,
    places: list[Recording | UUID],
    time_rule: pb.TimeRule.ValueType,
    reels: bool = False,
) -> Iterator[pb.Assessment]:
    """A stored trial gives the assessment that it got at the time."""

    def assess(trial: RatedTrial, place: Recording | UUID) -> pb.Assessment:
        try:
            if isinstance(place, Recording):
                options = {"time_rule": time_rule, "movement": True, "reels": reels, "record": False}
                *_, last = client.assess(place, trial.item.name, trial.side, **options)
                return last.assessment
            stored = client.call(
                client.records.GetTrial, rpb.GetTrialRequest(trial_id=str(place), want_motion=True)
            )
        except ServerError as error:
            raise InputError(f"{trial.name}: {error}") from None
        if (stored.trial.item, stored.trial.side) != (
            trial.item.name,
            SIDES[trial.side],
        ) or not stored.movement:
            raise InputError(
                f"Row {trial.line}: the stored trial is of another item or side, or is hidden from you."
            )
        stored.trial.assessment.movement.extend(stored.movement)
        return stored.trial.assessment

    pool = ThreadPoolExecutor(TRIALS_AT_ONCE)
    try:
        for count, assessment in enumerate(pool.map(assess, sheet.trials, places), 1):
            if count % 10 == 0:
                click.echo(f"Measured {count} of {len(sheet.trials)} trials.", err=True)
            yield assessment
    finally:
        pool.shutdown(cancel_futures=True)
