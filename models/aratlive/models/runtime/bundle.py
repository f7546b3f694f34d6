"""Our own networks, their composition and their card, as one versioned, checksummed folder."""

import hashlib
import json
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from aratlive.models.arrays import Floats, Pixels
from aratlive.models.errors import InputError, SetupError
from aratlive.models.runtime.ort import open_session, run_named

DEFAULT_BUNDLE = Path(__file__).parents[1] / "bundle"
CARD_FILE = "card.json"
FORMAT_VERSION = 2


@dataclass(frozen=True)
class WindowLayout:
    stride: int = 8  # frames between the starts of windows
    memberships: int = 3  # windows that each frame belongs to
    layers: int = 3

    @property
    def window(self) -> int:
        return self.stride * self.memberships

    @property
    def reach(self) -> int:
        """Frames on either side of a stride's worth of frames that can affect them."""
        return self.stride * (self.memberships - 1) * self.layers


class Card(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    format_version: Literal[2] = 2
    name: str
    rated_by: Literal["simulation", "site"]
    trained_on: str
    checked_on: str
    layout: WindowLayout
    figures: dict[str, float] = {}
    sha256: dict[str, str] = {}  # by file


class Networks:
    """These are small, so they run on the CPU whatever the detectors' back end."""

    def __init__(self, graphs: Mapping[str, bytes], layout: WindowLayout) -> None:
        self.graphs, self.layout = graphs, layout
        self._sessions = {name: open_session(graph) for name, graph in graphs.items()}

    def run_batch(self, network: str, inputs: Mapping[str, Floats | Pixels]) -> dict[str, Floats]:
        return run_named(self._sessions[network], dict(inputs))

    def run(self, network: str, inputs: Mapping[str, Floats | Pixels]) -> Floats:
        """Runs one example; neither the inputs nor the result has a batch axis."""
        batch = {name: values[None] for name, values in inputs.items()}
        result: Floats = self.run_batch(network, batch)["output"][0]
        return result

    def input_shape(self, network: str) -> list[int]:
        return list(self._sessions[network].get_inputs()[0].shape)

    def output_width(self, network: str) -> int:
        return int(self._sessions[network].get_outputs()[0].shape[-1])


def read_bundle(folder: Path) -> tuple[Card, dict[str, bytes]]:
    """The card, and the files that it names."""
    with refusing(folder):
        fields = json.loads((folder / CARD_FILE).read_bytes())
        if isinstance(fields, dict) and fields.get("format_version") == 1:
            raise ValueError(
                "its experts read measures that this release no longer takes. Rebuild it from the same "
                "trials and ratings with `aratlive train --out NEW_FOLDER`, naming its sheet if it had one."
            )
        if isinstance(fields, dict) and fields.get("format_version") != FORMAT_VERSION:
            raise ValueError(f"its format is not version {FORMAT_VERSION}, which this release reads.")
        card = Card.model_validate(fields)
        files = {name: (folder / Path(name).name).read_bytes() for name in card.sha256}
        if damaged := [name for name, data in files.items() if sha256(data) != card.sha256[name]]:
            raise ValueError(f"it is damaged, since {damaged[0]} does not match its card.")
    return card, files


@contextmanager
def refusing(folder: Path) -> Iterator[None]:
    """Turns what is wrong with a bundle's files into a message that names the bundle."""
    problem = f"Cannot use the model bundle in {folder}"
    try:
        yield
    except ValidationError as error:
        first = error.errors()[0]
        raise SetupError(f"{problem}: it is damaged ({first['loc']}: {first['msg']}).") from error
    except (OSError, ValueError) as error:
        raise SetupError(f"{problem}: {error}") from error


def write_bundle(folder: Path, card: Card, files: Mapping[str, bytes]) -> None:
    """Written beside `folder` and renamed into place, so that a failure leaves no half of a bundle."""
    require_room(folder)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        draft = Path(scratch, "bundle")
        draft.mkdir()
        for name, data in files.items():
            (draft / name).write_bytes(data)
        (draft / CARD_FILE).write_text(card.model_dump_json(indent=1) + "\n", encoding="utf-8")
        if folder.resolve() == DEFAULT_BUNDLE.resolve():
            shutil.rmtree(folder)
        elif folder.exists():
            folder.rmdir()
        draft.rename(folder)


def require_room(folder: Path) -> None:
    """Results name the bundle that gave them, so only the shipped one, which git keeps, is ever replaced."""
    if folder.resolve() != DEFAULT_BUNDLE.resolve() and folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder} is not empty. Choose a new folder for the bundle.")


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
