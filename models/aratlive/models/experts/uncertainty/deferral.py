"""The one rule for when a score is reported: its probability must be as high as the stated risk demands."""

import numpy as np
from pydantic import BaseModel

from aratlive.models.arrays import Floats
from aratlive.models.experts.uncertainty.agreement import hits

_EVEN_ODDS = 0.5  # a score that is likelier wrong than right is never reported


class Confidences(BaseModel):
    """The least probability that is reported: where learned experts were heard, and by the rules alone."""

    risk: float = 0.0  # the share of reported scores that may be wrong
    with_experts: float = 1.0
    risk_by_rules: float = 0.0
    by_rules: float = 1.0

    def least(self, with_experts: bool) -> float:
        return self.with_experts if with_experts else self.by_rules


class Deferral(BaseModel):
    task: Confidences = Confidences()
    phase: Confidences = Confidences()


def least_confidence(probabilities: Floats, targets: Floats, risk: float) -> float:
    """The lowest that keeps the risk on these held-out cases, or 1 if none does.

    A few hundred cases hold only a few errors, so each case's observed error is averaged with the error that
    its own probability claims.
    """
    known = np.isfinite(probabilities + targets).all(axis=-1)
    confidence = probabilities[known].max(axis=-1)
    errors = 1 - (confidence + hits(probabilities[known], targets[known])) / 2
    order = np.argsort(-confidence, kind="stable")
    is_safe = np.cumsum(errors[order]) <= risk * np.arange(1, len(order) + 1)
    if not is_safe.any():
        return 1.0
    return max(float(np.floor(1000 * confidence[order][is_safe][-1]) / 1000), _EVEN_ODDS)
