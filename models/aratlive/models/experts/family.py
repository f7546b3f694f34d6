"""Runs the learned experts on a batch of evidence."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from aratlive.kernels.heatmaps import sigmoid
from aratlive.models.arrays import Floats, Mask, softmax
from aratlive.models.experts.bundle import Bundle
from aratlive.models.experts.evidence import Beliefs, Evidence
from aratlive.models.protocol.items import JUDGED


@dataclass(frozen=True)
class ExpertOutputs:
    learned: dict[str, Beliefs]
    strange: dict[str, Mask]  # by source: the trials in which it is unlike the training data
    reliance: Floats | None  # SAFT's attention: trials x phases x its sources


def to_beliefs(outputs: Mapping[str, Floats], evidence: Evidence, sources: Sequence[str]) -> Beliefs:
    """A network has no opinion of a phase that gave it no token, or of a task that is not over."""
    present, beliefs = np.asarray(evidence.present(sources).any(-1)), Beliefs.none(len(evidence))
    rows = present.any(-1) & ~np.isnan(evidence.rules.task[:, 0])
    beliefs.task[rows] = softmax(outputs["task"].astype(float))[rows]
    judged = JUDGED[evidence.subscale] & present[..., None]
    beliefs.phases[present] = softmax(outputs["phases"].astype(float))[present]
    beliefs.elements[judged] = sigmoid(outputs["elements"].astype(float))[judged]
    return beliefs


def run_experts(bundle: Bundle, evidence: Evidence, unlike_training: bool = False) -> ExpertOutputs:
    """An expert is left out of a trial in which any of its sources is unlike its training data.

    With `unlike_training`, as for a person who stands, every source is.
    """
    composition, learned, reliance = bundle.composition, {}, None
    strange = {
        name: known.strange(evidence.tokens[name]) | unlike_training
        for name, known in composition.familiarity.items()
    }
    for name, sources in composition.experts.items():
        outputs = bundle.run_batch(f"expert_{name}", evidence.network_inputs(sources))
        left_out = np.any([strange[source] for source in sources], axis=0)
        learned[name] = Beliefs.none(len(evidence)).where(left_out, to_beliefs(outputs, evidence, sources))
        reliance = outputs.get("reliance", reliance)
    return ExpertOutputs(learned, strange, reliance)
