"""Trains the networks that come before the experts: the segmenter, CTR-GCN and the imputer."""

from collections.abc import Sequence

import numpy as np
import torch

from aratlive.models.arrays import Floats
from aratlive.models.experts.kinematic_tokens import AFTERMATH_FRAMES
from aratlive.models.experts.skeleton_clips import skeleton_clip
from aratlive.models.phases.features import frame_features
from aratlive.models.phases.segments import to_segments
from aratlive.models.protocol.elements import Element
from aratlive.models.protocol.vocabulary import SCORED_PHASES, SCORES, SUBSCALES, Phase
from aratlive.models.runtime.bundle import WindowLayout
from aratlive.models.state.record import VIEWS
from aratlive.simulation.cohort import LabelledTrial
from aratlive.training import export
from aratlive.training.ctr_gcn import fit_ctr_gcn
from aratlive.training.imputer import fit_imputer, imputer_figures
from aratlive.training.segmenter import LabelledFrames, fit_segmenter

Trials = Sequence[LabelledTrial]


def true_elements(trial: LabelledTrial, phase: Phase) -> Floats:
    """1 for each that was impaired, and NaN for one that is not judged."""
    return np.array([trial.impaired.get(phase, {}).get(element.name, np.nan) for element in Element], float)


def segmenter_graph(trials: Trials, layout: WindowLayout, steps: int) -> bytes:
    torch.manual_seed(0)
    sequences = [LabelledFrames(frame_features(trial.item, trial.motion), trial.labels) for trial in trials]
    return export.export_segmenter(fit_segmenter(sequences, layout, steps, np.random.default_rng(0)), layout)


def skeleton_graph(trials: Trials, steps: int) -> bytes:
    """From the trials with one try, whose spans are the ones that were scored."""
    clips, contexts, scores, impaired = [], [], [], []
    for trial in trials:
        segments = to_segments(trial.labels)
        for segment in segments if all(segment.occurrence == 1 for segment in segments) else ():
            for view in VIEWS:
                clip = skeleton_clip(trial.motion[segment.start : segment.stop + AFTERMATH_FRAMES], view)
                if clip is not None:
                    clips.append(clip)
                    subscale = SUBSCALES.index(trial.item.subscale)
                    contexts.append(subscale * len(SCORED_PHASES) + SCORED_PHASES.index(segment.phase))
                    scores.append(np.eye(SCORES)[trial.phase_scores[segment.phase]])
                    impaired.append(true_elements(trial, segment.phase))
    torch.manual_seed(0)
    arrays = np.array(clips), np.array(contexts), np.array(scores), np.array(impaired)
    return export.export_ctr_gcn(fit_ctr_gcn(*arrays, steps, np.random.default_rng(0)))


def imputer_graph(trials: Trials, unseen: Trials, steps: int) -> tuple[bytes, dict[str, float]]:
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    imputer = fit_imputer([trial.true_hand_m for trial in trials], steps, rng)
    return export.export_imputer(imputer), imputer_figures(
        imputer, [trial.true_hand_m for trial in unseen], rng
    )
