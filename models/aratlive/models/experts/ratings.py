"""Several raters' ratings of a batch of trials."""

from dataclasses import dataclass

import numpy as np

from aratlive.models.arrays import Floats, Ints, Mask
from aratlive.models.experts.evidence import Beliefs
from aratlive.models.experts.uncertainty.raters import fit_raters, rating_shares
from aratlive.models.protocol.elements import Element
from aratlive.models.protocol.vocabulary import SCORED_PHASES, SCORES


@dataclass(frozen=True)
class Ratings:
    """Raters are on the last axis, with NaN for what one did not rate."""

    task: Floats  # trials x raters
    phases: Floats  # trials x phases x raters
    elements: Floats  # trials x phases x elements x raters: 1 if impaired

    @staticmethod
    def blank(trials: int, raters: int) -> "Ratings":
        shapes = [(), (len(SCORED_PHASES),), (len(SCORED_PHASES), len(Element))]
        return Ratings(*(np.full((trials, *shape, raters), np.nan) for shape in shapes))

    def __getitem__(self, rows: Ints | Mask) -> "Ratings":
        return Ratings(self.task[rows], self.phases[rows], self.elements[rows])

    def shares(self) -> Beliefs:
        """What probabilities are calibrated to: the chance that one of the raters gives each answer."""
        return Beliefs(
            rating_shares(self.task, SCORES),
            rating_shares(self.phases, SCORES),
            rating_shares(self.elements, 2)[..., 1],
        )

    def consensus(self) -> Beliefs:
        """What the networks learn from: soft labels, with each rater's habits allowed for."""

        def posterior(ratings: Floats, levels: int) -> Floats:
            found = fit_raters(ratings.reshape(-1, ratings.shape[-1]), levels).posterior
            return found.reshape(*ratings.shape[:-1], levels)

        elements = [posterior(self.elements[:, :, element], 2)[..., 1] for element in Element]
        return Beliefs(
            posterior(self.task, SCORES), posterior(self.phases, SCORES), np.stack(elements, axis=2)
        )
