"""Seeded trials of many simulated patients."""

import multiprocessing
from collections.abc import Mapping
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np

from aratlive.models.arat.items import SCORED_ITEMS, Item, Phase, Side
from aratlive.models.arrays import Ints
from aratlive.models.motion.record import Motion
from aratlive.models.simulation.observer import observe
from aratlive.models.simulation.stick_figure import perform

TRIALS_PER_PATIENT = 6


@dataclass(frozen=True)
class LabelledTrial:
    patient: int
    item: Item
    motion: Motion
    labels: Ints
    score: int
    phase_scores: Mapping[Phase, int]


def patient_trials(seed: int, patient: int) -> list[LabelledTrial]:
    rng = np.random.default_rng([seed, patient])
    severity, side = rng.uniform(0, 1) ** 1.3, Side.LEFT if rng.random() < 0.5 else Side.RIGHT
    trials = []
    for index in rng.choice(len(SCORED_ITEMS), TRIALS_PER_PATIENT, replace=False):
        movement = perform(SCORED_ITEMS[index], side, severity, rng)
        motion = observe(movement, rng)
        labels = movement.labels[: len(motion)]
        trials.append(
            LabelledTrial(patient, movement.item, motion, labels, movement.score, movement.phase_scores)
        )
    return trials


def simulate_cohort(seed: int, patients: int) -> list[LabelledTrial]:
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        return [
            trial for trials in pool.map(partial(patient_trials, seed), range(patients)) for trial in trials
        ]
