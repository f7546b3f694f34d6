"""What the experts are told of a batch of trials, and what they answer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from aratlive.models.arrays import Floats, Ints, Mask
from aratlive.models.protocol.elements import Element
from aratlive.models.protocol.vocabulary import SCORED_PHASES, SCORES

PROTOCOL, HIERARCHY = "protocol", "hierarchy"  # the two experts that are not networks
TASK = "task"
QUESTIONS = (TASK, *(phase.name for phase in SCORED_PHASES), *(element.name for element in Element))


@dataclass(frozen=True)
class Beliefs:
    """Probabilities, or shares of ratings. NaN where there are none."""

    task: Floats  # trials x scores
    phases: Floats  # trials x phases x scores
    elements: Floats  # trials x phases x elements: that it is impaired

    @staticmethod
    def none(trials: int) -> "Beliefs":
        shapes = [(SCORES,), (len(SCORED_PHASES), SCORES), (len(SCORED_PHASES), len(Element))]
        return Beliefs(*(np.full((trials, *shape), np.nan) for shape in shapes))

    @staticmethod
    def joined(parts: Sequence["Beliefs"]) -> "Beliefs":
        return Beliefs(*map(np.concatenate, zip(*(part.levels for part in parts), strict=True)))

    @staticmethod
    def from_answers(answers: Mapping[str, Floats]) -> "Beliefs":
        return Beliefs(
            answers[TASK],
            np.stack([answers[phase.name] for phase in SCORED_PHASES], axis=1),
            np.stack([answers[element.name][..., 1] for element in Element], axis=2),
        )

    @property
    def levels(self) -> tuple[Floats, Floats, Floats]:
        return self.task, self.phases, self.elements

    def answers(self) -> dict[str, Floats]:
        """For each of `QUESTIONS`, with its levels on the last axis."""
        both = np.stack([1 - self.elements, self.elements], axis=-1)
        return dict(
            zip(QUESTIONS, [self.task, *self.phases.swapaxes(0, 1), *np.moveaxis(both, 2, 0)], strict=True)
        )

    def __getitem__(self, rows: Ints | Mask | slice) -> "Beliefs":
        return Beliefs(*(level[rows] for level in self.levels))

    def where(self, rows: Mask, otherwise: "Beliefs") -> "Beliefs":
        return Beliefs(
            *(np.where(rows, a.T, b.T).T for a, b in zip(self.levels, otherwise.levels, strict=True))
        )

    def filled(self, fallback: "Beliefs") -> "Beliefs":
        return Beliefs(
            *(np.where(np.isnan(a), b, a) for a, b in zip(self.levels, fallback.levels, strict=True))
        )


@dataclass(frozen=True)
class Evidence:
    subscale: Ints  # trials: an index into SUBSCALES
    tokens: Mapping[str, Floats]  # by source: trials x phases x width; NaN where the source is missing
    rules: Beliefs  # the protocol expert's; NaN for what has not happened yet

    @staticmethod
    def joined(parts: Sequence["Evidence"]) -> "Evidence":
        return Evidence(
            np.concatenate([part.subscale for part in parts]),
            {name: np.concatenate([part.tokens[name] for part in parts]) for name in parts[0].tokens},
            Beliefs.joined([part.rules for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.subscale)

    def __getitem__(self, rows: Ints | Mask | slice) -> "Evidence":
        tokens = {name: values[rows] for name, values in self.tokens.items()}
        return Evidence(self.subscale[rows], tokens, self.rules[rows])

    def present(self, sources: Sequence[str]) -> Mask:
        """Trials x phases x sources."""
        return np.stack([~np.isnan(self.tokens[name][..., 0]) for name in sources], axis=-1)

    def network_inputs(self, sources: Sequence[str]) -> dict[str, Floats]:
        joined = np.concatenate([self.tokens[name] for name in sources], axis=-1)
        return {
            "tokens": np.nan_to_num(joined).astype(np.float32),
            "present": self.present(sources).astype(np.float32),
            "subscale": np.eye(4, dtype=np.float32)[self.subscale],
        }
