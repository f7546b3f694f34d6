"""The segmenter learns from the boundaries that a site's raters moved."""

import numpy as np

from aratlive.models.phases.segments import Boundary, to_segments
from aratlive.models.protocol.vocabulary import Phase
from aratlive.models.runtime.bundle import Networks
from aratlive.simulation.cohort import patient_trials
from aratlive.training.boundaries import corrected_labels, corrected_segmenter
from aratlive.training.replay import replayed_segments

LABELS = np.repeat([0, 1, 2, 3, 4, 0], 30)  # a second each


def spans(boundaries, labels=LABELS):
    corrected = corrected_labels(to_segments(labels), boundaries, len(labels))
    return {segment.phase.name: (segment.start, segment.stop) for segment in to_segments(corrected)}


def test_a_boundary_moves_to_the_raters_mean_and_its_neighbour_follows():
    moved = spans(
        [Boundary(Phase.T, True, 2.2), Boundary(Phase.T, True, 2.4), Boundary(Phase.PR, False, 5.5)]
    )
    assert moved == {"IP": (30, 69), "T": (69, 90), "MTR": (90, 120), "PR": (120, 165)}


def test_a_phase_that_was_missed_needs_both_its_ends():
    without_t = np.where(LABELS == Phase.T, Phase.IP, LABELS)
    start, end = Boundary(Phase.T, True, 2.5), Boundary(Phase.T, False, 3.0)
    assert "T" not in spans([start], without_t)
    assert spans([start, end], without_t)["T"] == (75, 90)


def test_the_segmenter_follows_raters_who_end_the_release_earlier(bundle):
    def end_s(networks, trial):
        return max(
            s.end_s for s in replayed_segments(networks, trial.item, trial.motion) if s.phase is Phase.PR
        )

    trials = [trial for number in range(7) for trial in patient_trials(bundle.errors, number)]
    trials = [trial for trial in trials if trial.item.noun in ("block", "ball", "tube") and trial.score >= 2]
    taught, unseen = trials[:-3] * 3, trials[-3:]
    rated = [(t.item, t.motion, [Boundary(Phase.PR, False, end_s(bundle, t) - 0.3)]) for t in taught]
    tuned = Networks({"segmenter": corrected_segmenter(bundle, rated)}, bundle.layout)
    assert np.median([end_s(bundle, t) - end_s(tuned, t) for t in unseen]) > 0.1
