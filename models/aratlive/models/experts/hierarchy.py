"""The hierarchical Bayesian model: from quality elements to phases, and from phases to the task.

Each step sorts the level below into a few states, and has a table of scores for each state.
"""

import numpy as np
from pydantic import BaseModel

from aratlive.models.arrays import Floats, Ints
from aratlive.models.experts.evidence import Beliefs

# The score that each state should give. Both end with the finished states, by their count of deficits.
PHASE_STATE_SCORES = (0, 1, 3, 2, 2)
TASK_STATE_SCORES = (0, 1, 3, 3, 2, 2)
_CARRY = 2


def _counts(chances: Floats, bins: int) -> Floats:
    """How many of the independent events on the last axis happen; the last bin is that many or more."""
    counts = np.zeros((*chances.shape[:-1], bins))
    counts[..., 0] = 1
    for chance in np.moveaxis(np.nan_to_num(chances), -1, 0):
        moved = counts[..., :-1] * chance[..., None]
        counts[..., :-1] -= moved
        counts[..., 1:] += moved
    return counts


def _states(scores: Floats, deficits: Floats, bins: int) -> Floats:
    finished = scores[..., 2:].sum(-1, keepdims=True)
    return np.concatenate([scores[..., :2], finished * _counts(deficits, bins)], axis=-1)


def phase_states(kinematics: Beliefs) -> Floats:
    return _states(kinematics.phases, kinematics.elements, len(PHASE_STATE_SCORES) - 2)


def task_states(phases: Floats) -> Floats:
    return _states(phases[:, _CARRY], 1 - phases[..., 3], len(TASK_STATE_SCORES) - 2)


class Hierarchy(BaseModel):
    phases: list[list[list[float]]]  # phases x states x scores
    task: list[list[list[float]]]  # subscales x states x scores

    def beliefs(self, subscale: Ints, kinematics: Beliefs) -> Beliefs:
        """From the kinematics expert's elements, and its word on whether each phase was finished."""
        phases = np.einsum("nps,psk->npk", phase_states(kinematics), self.phases)
        task = np.einsum("ns,nsk->nk", task_states(phases), np.array(self.task)[subscale])
        task[np.isnan(kinematics.task)] = np.nan
        return Beliefs(task, phases, np.full_like(kinematics.elements, np.nan))
