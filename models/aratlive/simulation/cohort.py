"""Seeded trials of many virtual patients, as the detectors would report them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from aratlive.models.arrays import Floats, Ints
from aratlive.models.protocol.items import ITEMS, Item
from aratlive.models.protocol.vocabulary import Phase, Side
from aratlive.models.state.detector_errors import DetectorErrors
from aratlive.models.state.record import Motion
from aratlive.simulation.figure.patient import sample_patient
from aratlive.simulation.figure.performance import Performance, perform
from aratlive.simulation.observer import observe
from aratlive.simulation.variation import vary

_TRIALS_PER_PATIENT = 5
_FIRST_SEED = 3_000_000
_SEVERAL_TRIES_S, _ONE_TRY_S = 12.0, 2.0  # further tries cost as much as new trials, and teach less
# A gross movement is three items of 19 but needs as much to learn from as the rest.
_ITEM_ODDS = np.array([1.0 if item.has_object else 2.0 for item in ITEMS])


@dataclass(frozen=True)
class LabelledTrial:
    patient: int
    item: Item
    side: Side
    motion: Motion
    labels: Ints
    score: int
    phase_scores: Mapping[Phase, int]
    impaired: Mapping[Phase, Mapping[str, bool]]
    true_hand_m: Floats


def patient_trials(errors: DetectorErrors, number: int) -> list[LabelledTrial]:
    seed = _FIRST_SEED + number
    rng, patient = np.random.default_rng(seed), sample_patient(seed)
    trials = []
    for index in rng.choice(len(ITEMS), _TRIALS_PER_PATIENT, replace=False, p=_ITEM_ODDS / _ITEM_ODDS.sum()):
        item, side = ITEMS[index], list(Side)[number % 2]
        # People with no impairment can be far quicker than a patient.
        performer = (
            replace(patient, pace=patient.pace * rng.uniform(0.3, 0.8)) if rng.random() < 0.3 else patient
        )
        longest_s = _SEVERAL_TRIES_S if rng.random() < 0.3 else _ONE_TRY_S
        rest_s = rng.uniform(0.1, 1.2) if rng.random() < 0.55 else None
        performance = perform(performer, item.name, side, seed, rest_s=rest_s, longest_s=longest_s)
        trials.append(_observed(errors, number, item, performance, rng))
    return trials


def sound_trials(errors: DetectorErrors, number: int) -> list[LabelledTrial]:
    """A brisk one and a slow one. Slowness mostly comes with impairments, but must not be taken for one."""
    seed = _FIRST_SEED + number
    rng, patient = np.random.default_rng([seed, 1]), sample_patient(seed)
    item, side = ITEMS[rng.choice(len(ITEMS), p=_ITEM_ODDS / _ITEM_ODDS.sum())], list(Side)[number % 2]
    return [
        _observed(errors, number, item, perform(patient, item.name, side, seed, behaviour), rng)
        for behaviour in ("slowness", "normal")
    ]


def _observed(
    errors: DetectorErrors, patient: int, item: Item, performance: Performance, rng: np.random.Generator
) -> LabelledTrial:
    varied = vary(performance, rng)
    motion, truth = observe(item, varied, errors, rng), varied.truth
    return LabelledTrial(
        patient=patient,
        item=item,
        side=performance.side,
        motion=motion,
        labels=truth.labels[: len(motion)],
        score=truth.score,
        phase_scores=truth.phase_scores,
        impaired=truth.impaired,
        true_hand_m=varied.hand_m.astype(np.float32),
    )
