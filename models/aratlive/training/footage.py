"""Renders of the training bodies, as the real detectors see them."""

import json
import os
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from aratlive.edge_client.sources.landmarks_only import LandmarksOnly
from aratlive.edge_client.sources.recording import Recording
from aratlive.models.arrays import Floats
from aratlive.models.perception.detectors import Detectors
from aratlive.models.perception.observation import Observation
from aratlive.models.perception.trial_setup import TrialSetup
from aratlive.models.processes import on_all_cores
from aratlive.models.protocol.items import ITEMS, find_item
from aratlive.models.protocol.vocabulary import Side
from aratlive.models.runtime.bundle import Networks, WindowLayout
from aratlive.server.rpc.points import parse_points
from aratlive.simulation.figure.body_cache import load_body
from aratlive.simulation.figure.patient import sample_patient
from aratlive.simulation.figure.performance import perform
from aratlive.simulation.rendering.look import sample_look
from aratlive.simulation.rendering.recording import render_trial
from aratlive.v1 import assessment_pb2 as pb

_FIRST_SEED = 4_000_000  # clear of the seeds that `simulate` can be given
_LONGEST_FAILURE_S = 12.0  # further tries cost as much to render as new trials, and teach less
_POINTS_FILE = "points.npz"
# A gross movement is three items of 19 but needs as much to learn from as the rest.
_ITEMS_IN_TURN = (*ITEMS, *(item for item in ITEMS if item.subscale == "gross"))


@dataclass(frozen=True)
class Footage:
    setup: TrialSetup
    observations: list[Observation]
    truth: dict[str, Any]
    true_arrays: dict[str, Floats]


def film(folder: Path, trials: int, grasp_graph: bytes) -> list[Path]:
    """Gives each trial's folder. Those that an earlier run finished are kept."""
    for number in range(trials):  # baked here, so that the workers do not each load the body model
        load_body(sample_patient(_FIRST_SEED + number).body_id)
    os.environ.setdefault("LP_NUM_THREADS", "1")
    return on_all_cores(partial(film_trial, folder, grasp_graph), range(trials))


@cache
def _detectors() -> Detectors:
    return Detectors.on("cpu")


def film_trial(folder: Path, grasp_graph: bytes, number: int) -> Path:
    seed, item = _FIRST_SEED + number, _ITEMS_IN_TURN[number % len(_ITEMS_IN_TURN)]
    side = list(Side)[np.random.default_rng(seed).integers(2)]
    trial = folder / f"{number:04d}-{item.name}"
    if not (trial / "truth.json").exists():
        performance = perform(sample_patient(seed), item.name, side, seed, longest_s=_LONGEST_FAILURE_S)
        render_trial(performance, sample_look(seed), trial)
    if not (trial / _POINTS_FILE).exists():
        networks = Networks({"grasp": grasp_graph}, WindowLayout())
        source = LandmarksOnly(Recording(trial), item.name, side.value, _detectors(), networks)
        messages = [step.SerializeToString() for step in source.steps() if isinstance(step, pb.PointSet)]
        draft = trial / f"partial-{_POINTS_FILE}"
        np.savez(draft, joined=np.frombuffer(b"".join(messages), np.uint8), sizes=list(map(len, messages)))
        draft.replace(trial / _POINTS_FILE)
    return trial


def read_truth(trial: Path) -> dict[str, Any]:
    return dict(json.loads((trial / "truth.json").read_bytes()))


def read_footage(trial: Path) -> Footage:
    truth = read_truth(trial)
    setup = TrialSetup(find_item(truth["item"]), Side(truth["side"]), tuple(Recording(trial).cameras))
    with np.load(trial / _POINTS_FILE) as points, np.load(trial / "truth.npz") as arrays:
        parts = np.split(points["joined"], np.cumsum(points["sizes"])[:-1])
        messages = [pb.PointSet.FromString(part.tobytes()) for part in parts]
        observations = [parse_points(message, message.time_s, setup.cameras) for message in messages]
        return Footage(setup, observations, truth, dict(arrays))
