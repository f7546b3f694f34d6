"""Gets an assessment of each trial that a ratings sheet names."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click

from aratlive.edge_client.client import Client
from aratlive.edge_client.site.ratings_sheet import RatedTrial, Sheet
from aratlive.edge_client.sources.recording import Recording
from aratlive.models.errors import InputError
from aratlive.v1 import assessment_pb2 as pb

TRIALS_AT_ONCE = 3

recordings_option = click.option(
    "--recordings",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="The folder that the sheet's paths start from. Default: the sheet's own.",
)


def open_recordings(sheet: Sheet, folder: Path) -> list[Recording]:
    """All at once, so that a wrong name stops the command before its slow part."""
    opened = []
    for trial in sheet.trials:
        try:
            opened.append(Recording(folder / trial.name))
        except InputError as error:
            raise InputError(f"Row {trial.line}: {error}") from None
    return opened


def assessments(
    client: Client,
    sheet: Sheet,
    recordings: list[Recording],
    time_rule: pb.TimeRule.ValueType,
    reels: bool = False,
) -> Iterator[pb.Assessment]:
    def assess(trial: RatedTrial, recording: Recording) -> pb.Assessment:
        *_, last = client.assess(
            recording, trial.item.name, trial.side, time_rule=time_rule, movement=True, reels=reels
        )
        return last.assessment

    pool = ThreadPoolExecutor(TRIALS_AT_ONCE)
    try:
        for count, assessment in enumerate(pool.map(assess, sheet.trials, recordings), 1):
            if count % 10 == 0:
                click.echo(f"Measured {count} of {len(sheet.trials)} trials.", err=True)
            yield assessment
    finally:
        pool.shutdown(cancel_futures=True)
