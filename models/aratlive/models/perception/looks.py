"""One look by one network: asks for a crop, and decodes the answer into the picture's pixels."""

import numpy as np

from aratlive.kernels.heatmaps import sigmoid
from aratlive.models.arrays import Floats, Picture, lengths
from aratlive.models.perception.crops import Crop, body_crop, crop_of, palm_crop
from aratlive.models.perception.detector_store import BODY, HAND, PALM, PERSON
from aratlive.models.perception.detectors import Request
from aratlive.models.perception.landmarks import BODY_POINTS, Body, Hand
from aratlive.models.perception.steadied import SteadiedPicture
from aratlive.models.runtime.network import Detector, Outputs
from aratlive.models.steps import Steps

_MIN_PRESENCE = 0.5
_MIN_CROP_PX = 12
_SAME_BOX_OVERLAP = 0.3


def _anchors(size_px: int, layers: list[tuple[int, int]]) -> Floats:
    """Cell centres, from 0 to 1, for each (stride, anchors in a cell)."""
    grids = []
    for stride, per_cell in layers:
        centres = (np.arange(size_px // stride) + 0.5) * stride / size_px
        grids.append(np.stack(np.meshgrid(centres, centres), -1).reshape(-1, 2).repeat(per_cell, axis=0))
    return np.concatenate(grids)


_ANCHORS = {
    PERSON.name: _anchors(PERSON.size_px, [(8, 2), (16, 2), (32, 6)]),
    PALM.name: _anchors(PALM.size_px, [(8, 2), (16, 6)]),
}


def _run(detector: Detector, image: Picture, crop: Crop, may_be_rough: bool = False) -> Steps[Outputs]:
    """A back end reads only its own pictures, so for a moved camera it is the crop that is steadied."""
    if not isinstance(image, SteadiedPicture):
        outputs: Outputs = (yield [Request(detector, image, crop.unit_to_image, may_be_rough)])[0]
        return outputs
    motion = image.motion
    outputs = yield from _run(detector, image.sent, crop.in_present_frame(motion), may_be_rough)
    if not detector.gives_landmarks:
        return outputs  # boxes are in the crop's own coordinates
    next_crop, shape_m = crop_of(outputs["square"]).in_first_frame(motion), outputs["shape_m"].copy()
    shape_m[:, :2] = shape_m[:, :2] @ motion.matrix[:, :2] / motion.scale
    return {
        **outputs,
        "points_px": motion.to_first(outputs["points_px"]),
        "shape_m": shape_m,
        "square": np.array([*next_crop.centre_px, next_crop.side_px, *next_crop.up]),
    }


def _detect(detector: Detector, image: Picture, crop: Crop) -> Steps[list[tuple[float, Floats]]]:
    """Each detection's box side, and its centre followed by its key points, in pixels. Best first."""
    outputs = yield from _run(detector, image, crop)
    scores = sigmoid(outputs["logits"][:, 0])
    kept = np.flatnonzero(scores >= _MIN_PRESENCE)
    kept = kept[np.argsort(-scores[kept], kind="stable")]
    pairs = outputs["boxes"].reshape(len(scores), -1, 2)[kept] / detector.size_px
    points = np.delete(pairs, 1, axis=1) + _ANCHORS[detector.name][kept, None]
    sides, scores = np.maximum(pairs[:, 1].max(axis=1), 1e-3), scores[kept]
    found = []
    while len(scores):
        gaps = np.abs(points[:, 0] - points[0, 0])
        shared = (
            ((sides + sides[0])[:, None] / 2 - gaps).clip(0, np.minimum(sides, sides[0])[:, None]).prod(1)
        )
        same = shared / (sides**2 + sides[0] ** 2 - shared) > _SAME_BOX_OVERLAP
        side = float(np.average(sides[same], weights=scores[same]))
        found.append((side * crop.side_px, crop.to_image(np.average(points[same], 0, scores[same]))))
        points, sides, scores = points[~same], sides[~same], scores[~same]
    return found


def find_people(image: Picture, region: Crop) -> Steps[list[Crop]]:
    return [body_crop(points[1], points[2]) for _, points in (yield from _detect(PERSON, image, region))]


def find_palms(image: Picture, region: Crop) -> Steps[list[Crop]]:
    found = yield from _detect(PALM, image, region)
    return [palm_crop(points[0], side_px, points[1], points[3]) for side_px, points in found]


def look_at_body(image: Picture, crop: Crop) -> Steps[tuple[Body, Crop] | None]:
    """The body in the crop, and the crop for the next frame."""
    if crop.side_px < _MIN_CROP_PX:
        return None
    outputs = yield from _run(BODY, image, crop)
    if outputs["presence"][0] < _MIN_PRESENCE:
        return None
    body = Body(
        outputs["points_px"][:BODY_POINTS],
        outputs["visibility"][:BODY_POINTS],
        outputs["shape_m"][:BODY_POINTS],
    )
    return body, crop_of(outputs["square"])


def look_at_hand(image: Picture, crop: Crop, may_be_rough: bool = False) -> Steps[tuple[Hand, Crop] | None]:
    if crop.side_px < _MIN_CROP_PX:
        return None
    outputs = yield from _run(HAND, image, crop, may_be_rough)
    points_px = outputs["points_px"]
    collapsed = lengths(points_px - points_px[0]).max() < _MIN_CROP_PX / 2
    if outputs["presence"][0] < _MIN_PRESENCE or collapsed or outputs["visibility"].mean() < 0.5:
        return None
    return Hand(points_px, outputs["shape_m"]), crop_of(outputs["square"])


def in_picture(points_px: Floats, image: Picture) -> Floats:
    if isinstance(image, SteadiedPicture):
        points_px = image.motion.to_present(points_px)
    return np.asarray(((points_px >= 0) & (points_px < image.shape[1::-1])).all(axis=-1), np.float64)
