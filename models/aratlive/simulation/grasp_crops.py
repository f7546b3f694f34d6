"""Rendered crops of a hand that holds an object, for training the grasp network."""

from dataclasses import dataclass

import numpy as np

from aratlive.models.arrays import Floats, Pixels
from aratlive.models.perception.landmarks import FINGERTIPS
from aratlive.models.perception.objects.crops import CROP_PX, cut, whole_pixel_crop
from aratlive.models.perception.objects.grasp import GRASP_SIDE_M
from aratlive.models.protocol.items import ITEMS
from aratlive.models.protocol.vocabulary import Finger, Phase, Side
from aratlive.simulation.figure.patient import sample_patient
from aratlive.simulation.figure.performance import perform
from aratlive.simulation.object_crops import STORED_PX, as_filmed, varied_look
from aratlive.simulation.rendering.renderer import Renderer

_MOMENTS = 4
_FIRST_SEED = 2_000_000


@dataclass(frozen=True)
class GraspCrop:
    image: Pixels
    fingertips: Floats  # 5 x 2, from 0 to 1
    pads_used: bool
    finger: Finger | None  # only for a pinch


def grasp_crops(scene: int) -> list[GraspCrop]:
    seed = _FIRST_SEED + scene
    rng = np.random.default_rng(seed)
    item, look = ITEMS[scene % 16], varied_look(seed, rng)
    behaviour = "wrong-grasp" if rng.random() < 0.35 else None
    performance = perform(sample_patient(seed), item.name, list(Side)[rng.integers(2)], seed, behaviour)
    answers, carry = performance.truth.answers, performance.truth.best_spans.get(Phase.MTR)
    if carry is None:
        return []
    finger = Finger.__members__.get(str(answers.finger).upper()) if item.finger else None
    crops = []
    with Renderer(performance, look) as renderer:
        for frame in rng.integers(carry.frames.start, carry.frames.stop, _MOMENTS):
            centre_m = performance.hand_m[frame].mean(axis=0)
            for camera, picture in zip(renderer.cameras, renderer.draw(frame), strict=True):
                side_px = GRASP_SIDE_M * camera.px_per_m(centre_m) * STORED_PX / CROP_PX
                crop = whole_pixel_crop(camera.project(centre_m[None])[0], side_px)
                native = np.ascontiguousarray(cut(picture, crop, int(crop.side_px))[..., :3])
                tips = (
                    camera.project(performance.hand_m[frame, FINGERTIPS]) + 0.5 - crop.centre_px
                ) / crop.side_px + 0.5
                crops.append(GraspCrop(as_filmed(native, look, rng), tips, bool(answers.pads_used), finger))
    return crops
