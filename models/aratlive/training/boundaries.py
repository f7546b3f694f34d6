"""Fine-tunes the segmenter on the phase boundaries that a site's raters moved."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch

from aratlive.models.arrays import Ints
from aratlive.models.phases.features import frame_features
from aratlive.models.phases.segments import Boundary, Segment
from aratlive.models.protocol.items import Item
from aratlive.models.protocol.vocabulary import Phase
from aratlive.models.runtime.bundle import Networks
from aratlive.models.state.record import Motion, frames
from aratlive.training.export import export_segmenter
from aratlive.training.replay import replayed_segments
from aratlive.training.segmenter import LabelledFrames, fit_segmenter

MIN_CORRECTED_TRIALS = 10
_STEPS_A_TRIAL, _MOST_STEPS = 6, 600


def corrected_labels(segments: Sequence[Segment], boundaries: Sequence[Boundary], count: int) -> Ints:
    """The segmenter's own labels, with each boundary moved to the mean of the places that raters gave it."""
    labels = np.zeros(count, np.int64)
    for segment in segments:
        labels[segment.span] = segment.phase
    placed = defaultdict(list)
    for boundary in boundaries:
        placed[boundary.phase, boundary.is_start].append(boundary.time_s)
    for phase in Phase:
        start, stop = (
            min(frames(float(np.mean(placed[phase, is_start]))), count) if placed[phase, is_start] else None
            for is_start in (True, False)
        )
        own = [segment for segment in segments if segment.phase is phase]
        if start is not None and stop is not None and not own:
            labels[start:stop] = phase
        elif own and (start is not None or stop is not None):
            found = min(
                own, key=lambda s: abs(s.start - start if start is not None else s.stop - (stop or 0))
            )
            start, stop = found.start if start is None else start, found.stop if stop is None else stop
            # What the phase gives up goes to its neighbour on that side.
            labels[found.start : start] = labels[found.start - 1] if found.start else Phase.REST
            labels[stop : found.stop] = labels[found.stop] if found.stop < count else Phase.REST
            labels[start:stop] = phase
    return labels


def corrected_segmenter(base: Networks, trials: Sequence[tuple[Item, Motion, Sequence[Boundary]]]) -> bytes:
    sequences = [
        LabelledFrames(
            frame_features(item, motion),
            corrected_labels(replayed_segments(base, item, motion), boundaries, len(motion)),
        )
        for item, motion, boundaries in trials
    ]
    torch.manual_seed(0)
    steps = min(_STEPS_A_TRIAL * len(trials), _MOST_STEPS)
    model = fit_segmenter(sequences, base.layout, steps, np.random.default_rng(0), base.graphs["segmenter"])
    return export_segmenter(model, base.layout)
