"""Who the patient is, and how one trial is meant to go. Truth never reads any of this."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from aratlive.models.errors import InputError
from aratlive.simulation.figure.body import TRAINING_BODIES
from aratlive.simulation.figure.kit import HEAD_TARGETS, THINGS


@dataclass(frozen=True)
class Impairments:
    """Each runs from 0, healthy, to about 1, severe."""

    slowness: float = 0
    submovements: float = 0
    tremor: float = 0
    trunk_lean: float = 0
    shoulder_hike: float = 0
    abduction: float = 0
    stiff_elbow: float = 0
    poor_opening: float = 0
    wrist_drop: float = 0
    pronation: float = 0


@dataclass(frozen=True)
class Patient:
    body_id: int
    severity: float  # from 0 to 1
    pace: float  # multiplies durations; healthy people differ too
    impairments: Impairments


@dataclass(frozen=True)
class Intent:
    impairments: Impairments
    pace: float
    events: frozenset[str]
    completion_s: float | None = (
        None  # how long a try that completes the task takes; None for the script's own
    )
    persistence_s: float = 0.0  # how long a patient who cannot complete it goes on trying

    def tries_again(self, now_s: float, try_s: float) -> bool:
        return now_s + try_s < self.persistence_s or now_s < min(self.persistence_s, SHORTEST_FAILURE_S) - 1


_IMPAIRMENTS = {field.name.replace("_", "-"): field.name for field in fields(Impairments)}
_HAND_IMPAIRMENTS = ("stiff-elbow", "poor-opening", "wrist-drop", "pronation")
# Events, and how common each is within its group.
_NO_PART = {
    "no-movement": 2,
    "partial-reach": 1.5,
    "reach-only": 2,
    "empty-hand": 2,
    "push": 2,
    "wrong-fingers": 5,
}
_IN_PART = {"give-up": 3, "drop": 1.5, "stop-short": 3, "wrong-place": 2}
_WITH_DIFFICULTY = {
    **{"wrong-grasp": 3, "drop-retry": 1.5, "regrasp": 1.5, "failed-release": 1.5, "fumbled-release": 1.5},
    **{"other-hand": 1.5, "spill": 14, "back-of-hand": 3, "head-bend": 4},
    **{"second-try": 1.5, "therapist-helps": 0.7},
}
_GROSS_ONLY = ("stop-short", "wrong-place", "back-of-hand", "head-bend")
# Completed trials take 3.3, 4.5 and 6.6 s at the 10th, 50th and 90th percentile in Ahmed's tables, which have
# no pouring and no gross movements. Those two are ours, in proportion to their norms.
_MEDIAN_COMPLETION_S = {"pour": 7.0} | dict.fromkeys(HEAD_TARGETS, 3.5)
_USUAL_COMPLETION_S, _COMPLETION_SPREAD = 4.5, 0.27
_USUAL_PACE, _USUAL_SLOWNESS, _SLOWNESS_SPREAD = 0.93, 0.28, 0.25
SHORTEST_FAILURE_S, LONGEST_FAILURE_S = 10.0, 60.0
FAILURES = frozenset({*_NO_PART, *_IN_PART} - {"wrong-fingers"})
BEHAVIOURS = ("normal", *_IMPAIRMENTS, *_NO_PART, *_IN_PART, *_WITH_DIFFICULTY)


def behaviours_for(item_name: str) -> tuple[str, ...]:
    def applies(behaviour: str) -> bool:
        if item_name in HEAD_TARGETS:
            if behaviour in ("abduction", "other-hand"):
                return item_name == "hand-to-mouth"
            general = ("normal", "no-movement", "second-try", *_IMPAIRMENTS, *_GROSS_ONLY)
            return behaviour in general and behaviour not in _HAND_IMPAIRMENTS
        if behaviour == "wrong-fingers":
            return item_name in THINGS and THINGS[item_name].is_pinched
        if item_name == "pour":
            return behaviour not in (*_GROSS_ONLY, "drop", "drop-retry")
        return behaviour not in (*_GROSS_ONLY, "spill")

    return tuple(filter(applies, BEHAVIOURS))


def sample_patient(seed: int, body_ids: Sequence[int] = TRAINING_BODIES) -> Patient:
    rng = np.random.default_rng([seed, 2])
    severity = float(rng.uniform())
    level = float(np.interp(severity, [0, 0.3, 0.6, 1], [0, 0.2, 0.6, 0.75]))
    # Each patient has a pattern of their own: a few impairments stand out and others are absent.
    amounts = np.minimum(level * rng.gamma(1.6, 0.45, len(_IMPAIRMENTS)), 1.1)
    amounts[0] = min(level * rng.gamma(5, 0.2), 1.2)
    body_id = body_ids[int(rng.integers(len(body_ids)))]
    return Patient(body_id, severity, float(rng.uniform(0.78, 1.08)), Impairments(*amounts.tolist()))


def draw_intent(
    patient: Patient, item_name: str, behaviour: str | None, longest_s: float, rng: np.random.Generator
) -> Intent:
    """A forced behaviour is shown once and alone, on an otherwise healthy arm."""
    possible = behaviours_for(item_name)
    if behaviour is not None:
        if behaviour not in possible:
            raise InputError(
                f"{item_name} has no behaviour {behaviour[:40]!r}. Choose from: {', '.join(possible)}."
            )
        if behaviour in _IMPAIRMENTS:
            amount = 1.4 if behaviour == "slowness" else 1.1
            return Intent(replace(Impairments(), **{_IMPAIRMENTS[behaviour]: amount}), 1, frozenset())
        return Intent(Impairments(), 1, frozenset([behaviour]))

    def pick(group: dict[str, float]) -> str:
        names = [name for name in group if name in possible]
        odds = np.array([group[name] for name in names], float)
        return names[rng.choice(len(names), p=odds / odds.sum())]

    events = set()
    harder = -0.1 if item_name in HEAD_TARGETS else 0.04 * THINGS[item_name].is_pinched
    trouble = patient.severity + harder + rng.normal(0, 0.13)
    if trouble > 0.85:
        events.add(pick(_NO_PART))
    elif trouble > 0.64:
        events.add(pick(_IN_PART))
    if rng.uniform() < np.interp(trouble, [0.15, 0.55, 0.64, 0.65], [0.07, 0.8, 0.8, 0.25]):
        events.add(pick(_WITH_DIFFICULTY))
    today = [amount * rng.uniform(0.75, 1.25) for amount in vars(patient.impairments).values()]
    impairments = Impairments(*today)
    deviations = 0.6 * (impairments.slowness - _USUAL_SLOWNESS) / _SLOWNESS_SPREAD + 0.75 * rng.normal()
    median_s = _MEDIAN_COMPLETION_S.get(item_name, _USUAL_COMPLETION_S) * patient.pace / _USUAL_PACE
    completion_s = median_s * math.exp(_COMPLETION_SPREAD * deviations)
    persistence_s = SHORTEST_FAILURE_S * (LONGEST_FAILURE_S / SHORTEST_FAILURE_S) ** rng.uniform()
    if events & FAILURES:
        return Intent(impairments, patient.pace, frozenset(events), None, min(persistence_s, longest_s))
    return Intent(impairments, patient.pace, frozenset(events), completion_s)
