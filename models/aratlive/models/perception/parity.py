"""Compares a back end's detectors with the CPU's, on the same pixels, in every batch size.

A body point is refined from the heat map around its nearest cell, so the smallest rounding can move one that
lies on a cell's edge by pixels. Each detector therefore sees several slightly different crops, and a lone
stray is forgiven. A point that strays in most crops counts, and so does a crop in which most points do.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import simplejpeg

from aratlive.kernels.heatmaps import sigmoid
from aratlive.models.arrays import Floats, Picture, lengths
from aratlive.models.perception.crops import Crop
from aratlive.models.perception.detector_store import BODY, HAND, PALM, PERSON
from aratlive.models.runtime.frames import Jpeg
from aratlive.models.runtime.network import Detector, Network, Outputs, Region


@dataclass(frozen=True)
class Limit:
    quantity: str
    most: float
    unit: str


# Each is at least twice what fp16 costs when a CPU emulates it.
POSITIONS = Limit("positions", 1.0, "px")
_SHAPE = Limit("3D shape", 5.0, "% of its size")
_VISIBILITY = Limit("visibility", 0.02, "in probability")
_PRESENCE = Limit("presence", 0.02, "in probability")
_SCORES = Limit("anchor scores", 0.05, "in probability")
_PIXELS = Limit("pixels", 1.5, "levels")

# Where the patient and the hand are in the probe picture: the centre, the side and the turn from upright.
_SQUARES = {
    PERSON.name: ((320.0, 240.0), 640, 0),
    PALM.name: ((232.0, 265.0), 200, 180),
    BODY.name: ((320.0, 155.0), 600, 0),
    HAND.name: ((232.0, 265.0), 130, 180),
}
_STEPS = (-2, -1, 0, 1, 2)
_FRAME_STEP_PX, _JPEG_QUALITY = 16, 95
_STEP_OF_SIDE, _STEP_DEG = 0.011, 2.0  # from one crop to the next; no whole number of heat-map cells
_UPPER_BODY_POINTS = 25  # the probe does not show the legs
_BEST_ANCHORS = 3


@dataclass(frozen=True)
class Gap:
    source: str
    limit: Limit
    size: float

    @property
    def share_of_limit(self) -> float:
        return self.size / self.limit.most

    @property
    def allowed(self) -> bool:
        return self.share_of_limit <= 1

    def __str__(self) -> str:
        limit = self.limit
        return f"{self.source}: {limit.quantity} off by {self.size:.3g} {limit.unit} (limit {limit.most:g})"


def probe_frames(probe: bytes) -> list[Jpeg]:
    """The patient is somewhere else in each, so that a row which is given another's answer shows."""
    pixels = simplejpeg.decode_jpeg(probe)
    moved = [np.roll(pixels, step * _FRAME_STEP_PX, axis=1) for step in _STEPS]
    return [Jpeg(simplejpeg.encode_jpeg(frame, _JPEG_QUALITY, "RGB", "420")) for frame in moved]


def probe_crops(detector: Detector) -> list[Crop]:
    """One for each of the frames."""
    centre_px, side_px, turn_deg = _SQUARES[detector.name]
    step_px = np.array([_FRAME_STEP_PX, 0]) + _STEP_OF_SIDE * side_px
    crops = []
    for step in _STEPS:
        angle = math.radians(turn_deg + step * _STEP_DEG)
        crops.append(Crop(centre_px + step * step_px, side_px, np.array([math.sin(angle), -math.cos(angle)])))
    return crops


def decoder_gap(pictures: Sequence[Picture], on_cpu: Sequence[Picture]) -> Gap:
    """Decoders round and spread colour differently, so only a frame's mean difference is held to a limit."""
    levels = [
        np.abs(ours[:, :].astype(float) - theirs[:, :]).mean() if ours.shape == theirs.shape else math.inf
        for ours, theirs in zip(pictures, on_cpu, strict=True)
    ]
    return Gap("JPEG decoder", _PIXELS, float(max(levels)))


def network_gaps(
    detector: Detector, network: Network, on_cpu: Network, pictures: Sequence[Picture], sizes: Sequence[int]
) -> list[Gap]:
    """`pictures` are the probe's frames, as the back end decoded them. The CPU is given those very pixels."""
    crops, gaps = probe_crops(detector), []
    regions = [Region(picture, crop.unit_to_image) for picture, crop in zip(pictures, crops, strict=True)]
    expected = on_cpu([Region(region.image[:, :], region.unit_to_image) for region in regions])()
    compare = _landmark_gaps if detector.gives_landmarks else _box_gaps
    for size in sizes:
        # Full batches, until each crop has been seen.
        which = [row % len(crops) for row in range(size * math.ceil(len(crops) / size))]
        found: list[Outputs] = []
        for first in range(0, len(which), size):
            found += network([regions[crop] for crop in which[first : first + size]])()
        rows = [compare(ours, expected[crop]) for ours, crop in zip(found, which, strict=True)]
        for limit in rows[0]:
            table = np.array([row[limit] for row in rows])
            gaps.append(Gap(f"{detector.name} network, batch of {size}", limit, _typical_worst(table)))
    return gaps


def _typical_worst(table: Floats) -> float:
    """Of crops x points: the worst crop's median, or the worst point's."""
    if not np.isfinite(table).all():
        return math.inf
    return float(max(np.median(table, axis=0).max(), np.median(table, axis=1).max()))


def _landmark_gaps(found: Outputs, expected: Outputs) -> dict[Limit, Floats]:
    shown = slice(_UPPER_BODY_POINTS)
    moved_px = _positions_px(found) - _positions_px(expected)
    radius_m = lengths(expected["shape_m"][shown]).max()
    return {
        POSITIONS: lengths(moved_px),
        _SHAPE: 100 * lengths(found["shape_m"] - expected["shape_m"])[shown] / radius_m,
        _VISIBILITY: np.abs(found["visibility"] - expected["visibility"])[shown],
        _PRESENCE: np.abs(found["presence"] - expected["presence"]),
    }


def _positions_px(outputs: Outputs) -> Floats:
    """The landmarks, then the centre of the next frame's crop and the middle of its top edge."""
    centre_px, side_px, up = outputs["square"][:2], outputs["square"][2], outputs["square"][3:]
    return np.vstack([outputs["points_px"][:_UPPER_BODY_POINTS], centre_px, centre_px + up * side_px / 2])


def _box_gaps(found: Outputs, expected: Outputs) -> dict[Limit, Floats]:
    """Boxes are in the network's own pixels. Those of anchors that see nothing are arbitrary."""
    best = np.argsort(expected["logits"][:, 0])[-_BEST_ANCHORS:]
    moved_px = (found["boxes"][best] - expected["boxes"][best]).reshape(-1, 2)
    scores = np.abs(sigmoid(found["logits"]) - sigmoid(expected["logits"]))
    return {POSITIONS: lengths(moved_px), _SCORES: scores.max(axis=0)}
