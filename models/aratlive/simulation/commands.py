"""The command that renders virtual patients."""

import csv
import os
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import click
import numpy as np

from aratlive.models.errors import InputError
from aratlive.models.processes import on_all_cores
from aratlive.models.protocol.items import ITEMS
from aratlive.models.protocol.vocabulary import Side
from aratlive.simulation.figure.body import EVALUATION_BODIES, TRAINING_BODIES
from aratlive.simulation.figure.body_cache import load_body
from aratlive.simulation.figure.patient import BEHAVIOURS, behaviours_for, sample_patient
from aratlive.simulation.figure.performance import perform
from aratlive.simulation.raters import rate
from aratlive.simulation.rendering.look import sample_look
from aratlive.simulation.rendering.recording import render_trial

_BODIES = {"evaluation": EVALUATION_BODIES, "training": TRAINING_BODIES}
_FIRST_SEEDS = {"evaluation": 500_000, "training": 0}


@dataclass(frozen=True)
class _Job:
    folder: Path
    seed: int
    bodies: str
    item: str
    side: Side
    behaviour: str | None
    strictness: float
    is_twin: bool


def _render(job: _Job) -> list[dict[str, object]]:
    """Gives its rows of the ratings sheet."""
    look = sample_look(job.seed)
    if job.is_twin:
        look = replace(look, skin_tone=(look.skin_tone + 0.5) % 1)
    patient = sample_patient(job.seed, _BODIES[job.bodies])
    performance = perform(patient, job.item, job.side, job.seed, job.behaviour)
    render_trial(performance, look, job.folder)
    click.echo(job.folder)
    trial = {
        "trial": job.folder.name,
        "patient": f"body-{patient.body_id}",
        "item": job.item,
        "side": job.side.value,
    }
    return [
        trial
        | {"rater": f"simulated-{rating.rater + 1}", "score": rating.score}
        | {phase.name: score for phase, score in rating.phase_scores.items()}
        | {f"{phase.name}_{k}": int(v) for phase, marks in rating.impaired.items() for k, v in marks.items()}
        for rating in rate(performance.truth, np.random.default_rng(job.seed), job.strictness)
    ]


@click.command()
@click.argument("out", type=click.Path(file_okay=False, path_type=Path))
@click.option("--trials", type=click.IntRange(1, 10_000), default=19, show_default=True)
@click.option(
    "--item", type=click.Choice([item.name for item in ITEMS]), metavar="ITEM", help="Default: each in turn."
)
@click.option("--side", type=click.Choice(["left", "right"]), help="Default: each in turn.")
@click.option("--behaviour", type=click.Choice(BEHAVIOURS), metavar="NAME", help=", ".join(BEHAVIOURS))
@click.option("--bodies", type=click.Choice(list(_BODIES)), default="evaluation", show_default=True)
@click.option(
    "--twins", type=click.IntRange(0), default=0, help="Render this many again, in a far skin tone."
)
@click.option(
    "--seed", type=click.IntRange(0, 400_000), default=0, show_default=True, help="Of the first trial."
)
@click.option(
    "--strictness",
    type=click.FloatRange(-0.5, 0.5),
    default=0.0,
    help="The share that the simulated raters take off the limits for time and trunk travel.",
)
def simulate(
    out: Path,
    trials: int,
    item: str | None,
    side: str | None,
    behaviour: str | None,
    bodies: str,
    twins: int,
    seed: int,
    strictness: float,
) -> None:
    """Render three-view recordings of virtual patients into OUT, with their truth and a ratings.csv."""
    if out.exists() and any(out.iterdir()):
        raise InputError(f"{out} is not empty. Choose a new folder.")
    names = [i.name for i in ITEMS if item in (None, i.name) and behaviour in (None, *behaviours_for(i.name))]
    if not names:
        raise InputError(f"{item} has no behaviour {behaviour!r}.")
    jobs = []
    for index, number in enumerate(range(seed, seed + trials)):
        name, arm = names[number % len(names)], Side(side) if side else list(Side)[number % 2]
        job = _Job(
            out / f"{number:04d}-{name}",
            _FIRST_SEEDS[bodies] + number,
            bodies,
            name,
            arm,
            behaviour,
            strictness,
            False,
        )
        jobs.append(job)
        if index < twins:
            jobs.append(replace(job, folder=out / f"{job.folder.name}-twin", is_twin=True))
    for job in jobs:  # baked here, so that the workers do not each load the body model
        load_body(sample_patient(job.seed, _BODIES[bodies]).body_id)
    os.environ.setdefault("LP_NUM_THREADS", "1")
    rows = list(chain(*on_all_cores(_render, jobs)))
    with (out / "ratings.csv").open("w", newline="", encoding="utf-8") as file:
        sheet = csv.DictWriter(file, list(dict.fromkeys(chain(*rows))))
        sheet.writeheader()
        sheet.writerows(rows)
