"""Our own networks and their card, as one versioned, checksummed folder."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from aratlive.models.arrays import Floats, Pixels
from aratlive.models.errors import SetupError
from aratlive.models.phases.stream import WindowLayout
from aratlive.models.runtime.ort import open_session, run_named

DEFAULT_BUNDLE = Path(__file__).parents[1] / "bundle"
CARD_FILE = "card.json"
NETWORKS = ("spotter", "grasp", "imputer", "segmenter", "saft", "phase_experts")


class Card(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    format_version: Literal[1] = 1
    name: str
    trained_on: str
    checked_on: str
    layout: WindowLayout
    task_weights: dict[str, float]
    phase_weights: dict[str, float]
    # By source: the lowest and highest value of each feature in training.
    token_ranges: dict[str, tuple[list[float], list[float]]]
    figures: dict[str, float]
    sha256: dict[str, str]


class Bundle:
    """These networks are small, so they run on the CPU whatever the detectors' back end."""

    def __init__(self, card: Card, graphs: Mapping[str, bytes]) -> None:
        self.card = card
        self.digest = hashlib.sha256(card.model_dump_json().encode()).hexdigest()
        self._graphs = graphs
        self._sessions = {name: open_session(graph) for name, graph in graphs.items()}

    @staticmethod
    def load(folder: Path = DEFAULT_BUNDLE) -> "Bundle":
        try:
            card = Card.model_validate_json((folder / CARD_FILE).read_bytes())
            graphs = {name: (folder / f"{name}.onnx").read_bytes() for name in NETWORKS}
        except (OSError, ValidationError) as error:
            raise SetupError(f"Cannot read the model bundle in {folder}: {error}") from error
        if checksums(graphs) != card.sha256:
            raise SetupError(f"The model bundle in {folder} is damaged: a network does not match its card.")
        return Bundle(card, graphs)

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for name, graph in self._graphs.items():
            (folder / f"{name}.onnx").write_bytes(graph)
        (folder / CARD_FILE).write_text(self.card.model_dump_json(indent=1) + "\n")

    def run(self, network: str, inputs: Mapping[str, Floats | Pixels]) -> Floats:
        """Runs one example; neither the inputs nor the result has a batch axis."""
        batch = {name: values[None] for name, values in inputs.items()}
        result: Floats = run_named(self._sessions[network], batch)["output"][0]
        return result

    def impute(self, lines_m: Floats, seen: Floats) -> Floats:
        return self.run("imputer", {"lines_m": lines_m, "seen": seen})

    def segment(self, features: Floats, valid: Floats) -> Floats:
        blocks = (-1, self.card.layout.stride)
        inputs = {"features": features.reshape(*blocks, features.shape[1]), "valid": valid.reshape(blocks)}
        return self.run("segmenter", inputs).reshape(len(features), -1)


def checksums(graphs: Mapping[str, bytes]) -> dict[str, str]:
    return {name: hashlib.sha256(graph).hexdigest() for name, graph in graphs.items()}
