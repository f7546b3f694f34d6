"""A bundle as it is served: its networks, the composition of its experts, and the detectors' errors."""

from collections.abc import Mapping
from pathlib import Path

from aratlive.models.experts.composition import Composition
from aratlive.models.phases.stream import Segmenter
from aratlive.models.runtime.bundle import (
    DEFAULT_BUNDLE,
    Card,
    Networks,
    read_bundle,
    refusing,
    sha256,
    write_bundle,
)
from aratlive.models.state.detector_errors import DetectorErrors

COMPOSITION_FILE, ERRORS_FILE = "composition.json", "detector_errors.json"
_ALWAYS = ("grasp", "imputer", "segmenter", "skeleton")


class Bundle(Networks):
    def __init__(
        self, card: Card, graphs: Mapping[str, bytes], composition: Composition, errors: DetectorErrors
    ) -> None:
        super().__init__(graphs, card.layout)
        self.composition, self.errors = composition, errors
        self.segmenter = Segmenter(graphs["segmenter"], card.layout)
        self._files = {f"{name}.onnx": graph for name, graph in graphs.items()}
        # Without defaults, so that a field added later does not change the checksum that a study has pinned.
        self._files[COMPOSITION_FILE] = composition.model_dump_json(exclude_defaults=True).encode()
        self._files[ERRORS_FILE] = errors.model_dump_json(exclude_defaults=True, indent=1).encode()
        self.card = card.model_copy(
            update={"sha256": {name: sha256(data) for name, data in self._files.items()}}
        )
        self.digest = sha256(self.card.model_dump_json().encode())

    @staticmethod
    def load(folder: Path = DEFAULT_BUNDLE) -> "Bundle":
        card, files = read_bundle(folder)
        with refusing(folder):
            composition = Composition.model_validate_json(files.pop(COMPOSITION_FILE, b""))
            errors = DetectorErrors.model_validate_json(files.pop(ERRORS_FILE, b""))
            graphs = {name.removesuffix(".onnx"): data for name, data in files.items()}
            if missing := {*_ALWAYS, *(f"expert_{name}" for name in composition.experts)} - graphs.keys():
                raise ValueError(f"it has no {min(missing)} network.")
            try:
                return Bundle(card, graphs, composition, errors)
            except Exception as error:  # ONNX Runtime's exceptions share no narrower base
                raise ValueError(f"a network does not load ({error}).") from error

    def save(self, folder: Path) -> None:
        write_bundle(folder, self.card, self._files)
