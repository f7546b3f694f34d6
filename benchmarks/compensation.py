"""Our element experts and rater model, on compensations that two clinicians marked in real video.

python benchmarks/compensation.py FOLDER    # with repetitions.csv.gz and annotations.csv.gz

Each participant is left out in turn. The five signs take the places of five of our elements.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score
from sklearn.model_selection import LeaveOneGroupOut

from aratlive.models.experts.evidence import Beliefs, Evidence
from aratlive.models.experts.ratings import Ratings
from aratlive.models.experts.uncertainty.agreement import calibration_error
from aratlive.models.processes import on_all_cores
from aratlive.models.protocol.items import JUDGED
from aratlive.training.experts import TrainingJob, expert_beliefs, fit_expert

SIGNS, RATERS, STEPS = ["trunk", "head", "elbow", "asymmetry", "shoulder"], ["R1", "R2"], 300
PHASES, ELEMENTS = np.argwhere(JUDGED[0])[: len(SIGNS)].T


def predict(work: tuple[TrainingJob, Evidence]) -> np.ndarray:
    job, unseen = work
    return expert_beliefs(fit_expert(job), job.sources, unseen).elements[:, PHASES, ELEMENTS]


def main(folder: str) -> None:
    marks = pd.read_csv(Path(folder, "annotations.csv.gz")).set_index(["rater", "clip_id"])
    table = pd.read_csv(Path(folder, "repetitions.csv.gz")).set_index("clip_id").loc[marks.loc["R1"].index]
    measures = table.loc[:, "elbow_sustained_deg":"head_max_deg"]
    # Each measure is a source, so that an empty one is a missing source.
    tokens = {
        name: np.tile(values.to_numpy(np.float32)[:, None, None], (1, 4, 1))
        for name, values in measures.items()
    }
    evidence = Evidence(np.zeros(len(table), int), tokens, Beliefs.none(len(table)))
    ratings = Ratings.blank(len(table), len(RATERS))
    given = np.stack([marks.loc[rater].loc[table.index, SIGNS] for rater in RATERS], axis=-1)
    ratings.elements[:, PHASES, ELEMENTS] = given
    folds = list(LeaveOneGroupOut().split(table, groups=table["participant_id"]))
    jobs = [
        (TrainingJob("by_phase", list(tokens), evidence[a], ratings[a].consensus(), STEPS), evidence[b])
        for a, b in folds
    ]
    chances = np.concatenate(on_all_cores(predict, jobs))[np.argsort(np.concatenate([b for _, b in folds]))]
    report = {}
    for sign, chance, theirs in zip(SIGNS, chances.T, given.swapaxes(0, 1), strict=True):
        figures = {
            f"f1_{rater}": f1_score(theirs[:, index], chance >= 0.5) for index, rater in enumerate(RATERS)
        }
        both = (np.column_stack([1 - share, share]) for share in (chance, theirs.mean(axis=1)))
        report[sign] = {
            name: round(value, 2)
            for name, value in (figures | {"calibration_error": calibration_error(*both)}).items()
        }
    print(json.dumps({"repetitions": len(table), **report}, indent=1))


if __name__ == "__main__":
    main(*sys.argv[1:])
