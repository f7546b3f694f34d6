"""An assessment's C4 set, the rules that its layers obey, and the vocabulary of sets that recur."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from pydantic import BaseModel

from aratlive.models.experts.evidence import Beliefs
from aratlive.models.protocol.elements import Element
from aratlive.models.protocol.items import ITEMS, Item
from aratlive.models.protocol.vocabulary import SCORED_PHASES, SUBSCALES, Phase

_SURE = 0.8  # a layer that is less sure than this contradicts nothing
_DESPITE_TASK = 0.05  # the odds of a phase's score that its task's rules out
_MIN_PATIENTS = 2
IMPLICATED = 0.6  # above what the rules give to a grasp that is only in doubt


@dataclass(frozen=True)
class C4:
    environment: str  # the subscale
    task: int
    phases: tuple[int, ...]  # of those that the item has
    impaired: frozenset[str]

    @staticmethod
    def of(subscale: int, beliefs: Beliefs) -> "C4":
        """`beliefs` holds one trial."""
        phases = tuple(int(phase.argmax()) for phase in beliefs.phases[0] if not np.isnan(phase[0]))
        impaired = frozenset(e.name for e in Element if (beliefs.elements[0, :, e] >= IMPLICATED).any())
        return C4(SUBSCALES[subscale], int(beliefs.task[0].argmax()), phases, impaired)


def contradictions(subscale: int, beliefs: Beliefs) -> Iterator[str]:
    """The compatibility gate, for one trial."""
    task, phases = int(beliefs.task[0].argmax()), dict(zip(SCORED_PHASES, beliefs.phases[0], strict=True))
    _, _, carry, release = phases.values()
    titles = next(item.phase_titles for item in ITEMS if item.subscale == SUBSCALES[subscale])
    for phase, scores in phases.items():
        if task == 3 and scores[:2].sum() >= _SURE:
            yield f"A 3 needs every phase finished, but the {titles[phase]} was not."
    if task == 2 and carry[:2].sum() >= _SURE:
        yield "A 2 needs the target reached, but the transport was not finished."
    if task == 1 and release[2:].sum() >= _SURE:
        yield f"A 1 means that the task was not completed, but the {titles[Phase.PR]} was finished."
    if task == 0 and SUBSCALES[subscale] != "pinch" and carry[2:].sum() >= _SURE:
        yield "A 0 means that no part was done, but the transport was finished."
    if task == 3 and (beliefs.elements[0, :, Element.TS] >= _SURE).any():
        yield "A 3 needs normal posture, but the trunk was not stable."


def given_task(beliefs: Beliefs, item: Item, score: int) -> Beliefs:
    """A task's score says which of its phases were finished. The network only leans that way."""
    finished, unfinished = np.array([[_DESPITE_TASK] * 2 + [1, 1], [1, 1] + [_DESPITE_TASK] * 2])
    either = np.ones(len(finished))
    # With the wrong finger, a pinch is a 0 however far it got.
    not_begun = [either] * 4 if item.finger else [either, unfinished, unfinished, unfinished]
    by_score = [
        not_begun,
        [finished, finished, unfinished, unfinished],
        [finished, finished, finished, either],
        [finished] * 4,
    ]
    phases = beliefs.phases * by_score[score]
    return replace(beliefs, phases=phases / phases.sum(axis=-1, keepdims=True))


class State(BaseModel):
    """An RC4 state: a pattern of scores that passed the other gates in several patients."""

    task: int
    phases: tuple[int, ...]
    impaired: list[str]  # every element that was seen with it
    patients: int


def learn_vocabulary(qualified: Iterable[tuple[int, C4]]) -> list[State]:
    """Takes each set with its patient. Items with an object share their states."""
    members = defaultdict(list)
    for patient, found in qualified:
        members[found.task, found.phases].append((patient, found.impaired))
    states = [
        State(
            task=task,
            phases=phases,
            impaired=sorted({element for _, impaired in seen for element in impaired}),
            patients=len({patient for patient, _ in seen}),
        )
        for (task, phases), seen in sorted(members.items())
    ]
    return [state for state in states if state.patients >= _MIN_PATIENTS]


def is_coherent(found: C4, vocabulary: Iterable[State]) -> bool:
    """Whether it is within a point in one phase, and within one element, of the states with its score."""
    near = [
        state
        for state in vocabulary
        if (state.task, len(state.phases)) == (found.task, len(found.phases))
        and np.abs(np.subtract(state.phases, found.phases)).sum() <= 1
    ]
    return bool(near) and len(found.impaired.difference(*(state.impaired for state in near))) <= 1
