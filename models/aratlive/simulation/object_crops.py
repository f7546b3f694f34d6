"""Rendered crops on which the grasp network's trunk first learns to find the kit's objects.

Each moment is drawn with the object and without it. The difference says whether the object can
really be seen, and the second picture teaches that a grasping hand may be empty.
"""

import colorsys
from dataclasses import dataclass, replace

import cv2
import numpy as np
import simplejpeg

from aratlive.models.arrays import Floats, Pixels
from aratlive.models.perception.objects.crops import CROP_PX, cut, whole_pixel_crop
from aratlive.models.protocol.items import CATALOGUE, ITEMS, Item
from aratlive.models.protocol.vocabulary import Side
from aratlive.simulation.figure.patient import sample_patient
from aratlive.simulation.figure.performance import perform
from aratlive.simulation.rendering.look import Look, sample_look
from aratlive.simulation.rendering.renderer import Renderer

OBJECT_KINDS = tuple(dict.fromkeys(thing.noun for thing in CATALOGUE.objects.values()))
STORED_PX = 120  # larger than the network's input, so that training can shift and scale
_MOMENTS = 9
_VISIBLE_CONTRAST, _VISIBLE_PX, _VISIBLE_SHARE = 8, 3, 0.06
_FIRST_SEED = 1_000_000  # clear of the seeds that evaluation and development use


@dataclass(frozen=True)
class ObjectCrop:
    kind: int
    start: Pixels
    now: Pixels
    without: Pixels
    centre: Floats | None  # from 0 to 1; None if the object is hidden
    twin: Floats | None  # the second glass, which is as good an answer


def crop_side_m(item: Item) -> float:
    """Tight round a small object, so that it still covers a few pixels."""
    return 0.28 if item.noun == "tube" else 0.15 + 2 * item.object_size_m


def varied_look(seed: int, rng: np.random.Generator) -> Look:
    look = replace(sample_look(seed), camera_jitter=rng.uniform(0.3, 1.8), therapist=False)
    if rng.random() < 0.25:
        paint = colorsys.hsv_to_rgb(rng.random(), rng.random(), rng.uniform(0.15, 1))
        look = replace(look, block=paint, ball=paint, stone=paint, marble=paint, tumbler=paint)
    return look


def as_filmed(picture: Pixels, look: Look, rng: np.random.Generator) -> Pixels:
    """Degrades a square crop at the camera's own resolution, then brings it to the stored size."""
    blurred = cv2.GaussianBlur(picture, (0, 0), look.blur_px)
    noisy = (blurred + look.noise * rng.standard_normal((*picture.shape[:2], 1), np.float32)).clip(0, 255)
    jpeg = simplejpeg.encode_jpeg(noisy.astype(np.uint8), 160 - 4 * look.crf, "RGB", "420")
    whole = whole_pixel_crop(np.full(2, len(picture) / 2), len(picture))
    return cut(simplejpeg.decode_jpeg(jpeg, fastupsample=True), whole, STORED_PX)


def object_crops(scene: int) -> list[ObjectCrop]:
    seed = _FIRST_SEED + scene
    rng = np.random.default_rng(seed)
    kind = (*OBJECT_KINDS, "block", "block", "tube", "marble")[scene % 12]
    items = [item for item in ITEMS if item.noun == kind]
    item, look = items[rng.integers(len(items))], varied_look(seed, rng)
    performance = perform(sample_patient(seed), item.name, list(Side)[rng.integers(2)], seed)
    assert performance.object_m is not None
    count, crops = len(performance.object_m), []
    twin_m = np.array(performance.motion.layout.target_m) * performance.flip
    with Renderer(performance, look) as renderer:
        starts = renderer.draw(0)
        for frame in [0, count - 1, *rng.integers(count // 6, count, _MOMENTS - 2)]:
            object_m, grip_m = performance.object_m[frame], performance.hand_m[frame, [4, 8]].mean(axis=0)
            pictures = zip(starts, renderer.draw(frame), renderer.draw(frame, with_object=False), strict=True)
            for camera, drawn in zip(renderer.cameras, pictures, strict=True):
                others_m = [grip_m, grip_m, performance.object_m[0], object_m + rng.normal(0, 0.15, 3)]
                aim_m = object_m if rng.random() < 0.7 else others_m[rng.integers(len(others_m))]
                px_per_m = camera.px_per_m(aim_m)
                crop = whole_pixel_crop(
                    camera.project(aim_m[None])[0], crop_side_m(item) * px_per_m * STORED_PX / CROP_PX
                )
                start, now, without = (
                    np.ascontiguousarray(cut(p, crop, int(crop.side_px))[..., :3]) for p in drawn
                )
                showing = (cv2.absdiff(now, without).max(axis=-1) > _VISIBLE_CONTRAST).sum()
                visible = showing >= max(_VISIBLE_PX, _VISIBLE_SHARE * (item.object_size_m * px_per_m) ** 2)
                centre, twin = (
                    camera.project(np.array([object_m, twin_m])) + 0.5 - crop.centre_px
                ) / crop.side_px + 0.5
                start, now, without = (as_filmed(p, look, rng) for p in (start, now, without))
                crops.append(
                    ObjectCrop(
                        OBJECT_KINDS.index(kind),
                        start,
                        now,
                        without,
                        centre if visible else None,
                        twin if kind == "glass" else None,
                    )
                )
    return crops
