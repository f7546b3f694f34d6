"""Fits each measure's correction and sigma, on renders whose truth is known."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from aratlive.models.arrays import Floats
from aratlive.models.assessment.measures import attempt_measures
from aratlive.models.rules.attempts import Attempt
from aratlive.models.rules.measures import hand_rise_m
from aratlive.models.state.detector_errors import Correction, kind_of
from aratlive.models.state.record import RATE_HZ

# The body network follows only part of these. Any other measure is given as it was read, since a line
# fitted to renders would pull a real patient's towards theirs.
_BIASED = ("shoulder_elevation", "head_bend")
_RISING_WITH_THE_HAND = ("shoulder_elevation",)
_SHIFTED = ("task_time",)
_WITHIN_ONE_SIGMA, _WITHIN_TWO_SIGMAS, _LEAST_SCALE = 0.7, 0.95, 0.1
_LEAST_CASES = 20


class Pair(NamedTuple):
    kind: str  # of item
    name: str
    value: float
    sigma: float
    rise_m: float  # of the hand
    truth: float


def measure_pairs(attempt: Attempt, truth: dict[str, Any]) -> Iterator[Pair]:
    """Nothing, unless this is the attempt that the truth describes."""
    spans_s = list(truth["phases_s"].values())
    start_s, end_s = (attempt.offset + np.array([attempt.active.start, attempt.active.stop])) / RATE_HZ
    if not spans_s or start_s > spans_s[-1][1] or spans_s[0][0] > end_s:
        return
    for found in attempt_measures(attempt):
        true = truth["product_measures"].get(found.phase.name if found.phase else "all", {})
        if found.name in true:
            name = "task_time" if (found.name, found.phase) == ("movement_time", None) else found.name
            segment = attempt.last(found.phase) if found.phase else None
            rise_m = hand_rise_m(attempt, attempt.local(segment) if segment else attempt.active)
            yield Pair(kind_of(attempt.item), name, found.value, found.sigma, rise_m, true[found.name])


def _plane(values: Floats, rises_m: Floats, truths: Floats) -> Floats:
    """The gain, the gain on the rise and the offset, leaving out the readings of a track that was lost."""
    misses = np.abs(values - np.polyval(np.polyfit(truths, values, 1), truths))
    kept = misses <= np.quantile(misses, 0.95)
    design = np.column_stack([values, rises_m, np.ones(len(values))])
    return np.asarray(np.linalg.lstsq(design[kept], truths[kept])[0])


def _correction(name: str, values: Floats, sigmas: Floats, rises_m: Floats, truths: Floats) -> Correction:
    gain, per_rise, offset = 1.0, 0.0, 0.0
    if name in _BIASED:
        gain, per_rise, offset = _plane(values, rises_m * (name in _RISING_WITH_THE_HAND), truths)
    elif name in _SHIFTED:
        offset = float(np.median(truths - values))
    misses = np.abs(offset + gain * values + per_rise * rises_m - truths) / sigmas
    usual, covering = np.maximum(np.quantile(misses, [_WITHIN_ONE_SIGMA, _WITHIN_TWO_SIGMAS]), _LEAST_SCALE)
    return Correction(
        gain=round(gain, 3),
        offset=round(offset, 4),
        per_rise=round(per_rise, 4),
        sigma_scale=round(usual, 3),
        reported_scale=round(covering / 2 / usual, 3),
    )


def fit_corrections(pairs: Iterable[Pair]) -> dict[str, dict[str, Correction]]:
    """Takes uncorrected measures."""
    cases = defaultdict(list)
    for kind, name, *numbers in pairs:
        cases[kind, name].append(numbers)
    corrections: dict[str, dict[str, Correction]] = defaultdict(dict)
    for (kind, name), rows in sorted(cases.items()):
        if len(rows) >= _LEAST_CASES:
            corrections[kind][name] = _correction(name, *np.array(rows).T)
    return dict(corrections)
