"""The evaluation command."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path

import click

from aratlive.edge_client.client import Client
from aratlive.edge_client.commands import server_option
from aratlive.edge_client.evaluation.comparison import Comparison, compare, read_truth
from aratlive.edge_client.evaluation.conditions import Condition, FaultyRecording
from aratlive.edge_client.evaluation.report import write_report
from aratlive.edge_client.evaluation.summary import TWIN_SUFFIX
from aratlive.edge_client.local_server import given_or_local
from aratlive.models.errors import InputError

_TRIALS_AT_ONCE = 3


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="Folder for the report."
)
@click.option(
    "--faulty",
    type=click.IntRange(0),
    default=0,
    help="Score this many again with a view covered, and with a tenth of their frames lost.",
)
@server_option
def evaluate(folder: Path, out: Path, faulty: int, server: str | None) -> None:
    """Score every trial in FOLDER, as `simulate` writes them, and report how the results match the truth."""
    truths = {path.parent: read_truth(path.parent) for path in sorted(folder.glob("*/truth.json"))}
    if not truths:
        raise InputError(f"No folder in {folder} has a truth.json. `aratlive simulate` makes them.")
    originals = [trial for trial in truths if not trial.name.endswith(TWIN_SUFFIX)]
    jobs = [(trial, Condition.AS_RENDERED) for trial in truths]
    jobs += [
        (trial, fault)
        for fault in (Condition.VIEW_COVERED, Condition.FRAMES_LOST)
        for trial in originals[:faulty]
    ]
    out.mkdir(parents=True, exist_ok=True)
    comparisons = []
    with (
        given_or_local(server) as running,
        ThreadPoolExecutor(_TRIALS_AT_ONCE) as pool,
        Client(running.address) as client,
        (out / "trials.jsonl").open("w") as rows,
    ):

        def run(job: tuple[Path, Condition]) -> Comparison:
            trial, condition = job
            source, truth = FaultyRecording(trial, condition), truths[trial]
            return compare(
                trial, condition.value, client.assess(source, truth["item"], truth["side"], trajectories=True)
            )

        for comparison in pool.map(run, jobs):
            comparisons.append(comparison)
            print(json.dumps(asdict(comparison)), file=rows, flush=True)
            given = "deferred" if comparison.score is None else comparison.score
            click.echo(
                f"{comparison.trial}, {comparison.condition}: {given}, truly {comparison.true_score}",
                err=True,
            )
        click.echo(write_report(comparisons, client.describe().provenance, out))
