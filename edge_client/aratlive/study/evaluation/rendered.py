"""Scores a folder of rendered trials, and compares them with their truth."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click
import numpy as np

from aratlive.edge_client.client import Client
from aratlive.models.errors import InputError
from aratlive.models.experts.ratings import Ratings
from aratlive.models.protocol.vocabulary import SCORED_PHASES
from aratlive.study.evaluation.agreement_report import agreement_section
from aratlive.study.evaluation.comparison import Comparison, compare, read_truth
from aratlive.study.evaluation.conditions import Condition, FaultyRecording
from aratlive.study.evaluation.report import truth_section
from aratlive.study.evaluation.summary import TWIN_SUFFIX
from aratlive.study.site.fetching import TRIALS_AT_ONCE
from aratlive.v1 import assessment_pb2 as pb


def read_truths(folder: Path) -> dict[Path, dict[str, Any]]:
    truths = {path.parent: read_truth(path.parent) for path in sorted(folder.glob("*/truth.json"))}
    if not truths:
        raise InputError(f"No folder in {folder} has a truth.json. `aratlive simulate` makes them.")
    return truths


def evaluate_rendered(
    client: Client, truths: dict[Path, dict[str, Any]], faulty: int, out: Path
) -> list[str]:
    """Gives the report's lines."""
    originals = [trial for trial in truths if not trial.name.endswith(TWIN_SUFFIX)]
    jobs = [(trial, Condition.AS_RENDERED) for trial in truths]
    jobs += [
        (t, fault) for fault in (Condition.VIEW_COVERED, Condition.FRAMES_LOST) for t in originals[:faulty]
    ]
    assessments: dict[Path, pb.Assessment] = {}

    def run(job: tuple[Path, Condition]) -> Comparison:
        trial, condition = job
        source, truth = FaultyRecording(trial, condition), truths[trial]
        events = list(client.assess(source, truth["item"], truth["side"], trajectories=True, record=False))
        if condition is Condition.AS_RENDERED:
            assessments[trial] = events[-1].assessment
        return compare(trial, condition.value, events)

    comparisons = []
    with ThreadPoolExecutor(TRIALS_AT_ONCE) as pool, (out / "trials.jsonl").open("w") as rows:
        for comparison in pool.map(run, jobs):
            comparisons.append(comparison)
            print(json.dumps(asdict(comparison)), file=rows, flush=True)
            given = "deferred" if comparison.score is None else comparison.score
            click.echo(
                f"{comparison.trial}, {comparison.condition}: {given}, truly {comparison.true_score}",
                err=True,
            )
    true = Ratings.blank(len(originals), 1)
    for row, truth in enumerate(truths[trial] for trial in originals):
        true.task[row] = truth["score"]
        true.phases[row, :, 0] = [
            truth.get("phase_scores", {}).get(phase.name, np.nan) for phase in SCORED_PHASES
        ]
    return [
        *truth_section(comparisons, out),
        "",
        *agreement_section([assessments[trial] for trial in originals], true, [], out),
    ]
