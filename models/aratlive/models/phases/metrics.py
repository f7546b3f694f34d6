"""Segmentation metrics of one sequence, in percent. Label 0 is background, as in Lea and others' work."""

from collections.abc import Hashable, Sequence

import numpy as np

from aratlive.models.arrays import Ints


def runs(labels: Ints) -> list[tuple[int, int, int]]:
    """The label, start and stop of each run that is not background."""
    starts = [0, *((labels[1:] != labels[:-1]).nonzero()[0] + 1).tolist()] if len(labels) else []
    spans = zip(labels.take(starts).tolist(), starts, [*starts[1:], len(labels)], strict=False)
    return [(label, start, stop) for label, start, stop in spans if label]


def _edit_distance(found: Sequence[Hashable], true: Sequence[Hashable]) -> int:
    distances = list(range(len(true) + 1))
    for row, label in enumerate(found, 1):
        previous, distances = distances, [row]
        for column, true_label in enumerate(true):
            distances.append(
                min(previous[column] + (label != true_label), previous[column + 1] + 1, distances[-1] + 1)
            )
    return distances[-1]


def edit_score(found: Sequence[Hashable], true: Sequence[Hashable]) -> float:
    """100 less the Levenshtein distance between two orders of actions, as a percentage of the longer."""
    return 100 * (1 - _edit_distance(found, true) / max(len(found), len(true), 1))


def action_error_rate(found: Sequence[Hashable], true: Sequence[Hashable]) -> float:
    """The same distance as a percentage of the true count, so it can exceed 100."""
    return 100 * _edit_distance(found, true) / max(len(true), 1)


def segmental_f1(found: Ints, true: Ints, overlap: float) -> float:
    """Each run is matched to the true run of its label that it overlaps most, and each true run counts
    once."""
    ours, theirs, matched = runs(found), runs(true), set()
    for label, start, stop in ours:
        overlaps = [
            (min(stop, b) - max(start, a)) / (max(stop, b) - min(start, a)) * (label == other)
            for other, a, b in theirs
        ]
        if overlaps and max(overlaps) >= overlap:
            matched.add(int(np.argmax(overlaps)))
    return 200 * len(matched) / max(len(ours) + len(theirs), 1)


def boundary_errors(found: Ints, true: Ints) -> Ints:
    """In frames: from each true change of label to the nearest change that was found."""
    ours, theirs = (np.flatnonzero(np.diff(labels)) for labels in (found, true))
    return np.asarray(np.abs(theirs[:, None] - ours).min(axis=1, initial=len(true)))
