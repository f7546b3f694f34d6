"""From a landmark network's raw outputs to pixels, and to the square for the next frame's crop.

A square is five numbers: its centre, its side, and the unit vector that points to its top.
"""

from collections.abc import Mapping

import numpy as np

from aratlive.kernels.heatmaps import Floats, refine_landmarks, sigmoid

# The joints that move least, so that the crop holds still while the fingers work.
STEADY_JOINTS = (0, 1, 2, 3, 5, 6, 9, 10, 13, 14, 17, 18)
HIPS_POINT = 33  # and the next is above the head


def _unit(vector: Floats) -> Floats:
    return vector / max(float(np.hypot(*vector)), 1e-12)


def body_square(hips_px: Floats, above_head_px: Floats) -> Floats:
    reach = above_head_px - hips_px
    return np.array([*hips_px, 2.5 * np.hypot(*reach), *_unit(reach)])


def hand_square(hand_px: Floats) -> Floats:
    up = _unit(((hand_px[5] + hand_px[13]) / 2 + hand_px[9]) / 2 - hand_px[0])
    axes = np.array([[-up[1], up[0]], -up])
    turned = hand_px[list(STEADY_JOINTS)] @ axes.T
    low, high = turned.min(axis=0), turned.max(axis=0)
    return np.array([*((low + high) / 2 @ axes + 0.1 * (high - low)[1] * up), 2 * (high - low).max(), *up])


def decode_landmarks(
    outputs: Mapping[str, Floats], unit_to_image: Floats, size_px: int, image_size_px: tuple[int, int]
) -> dict[str, Floats]:
    """The body network is the one with heat maps. Visibility is 0 outside the picture."""
    is_body, world = "heatmaps" in outputs, outputs["world"].reshape(-1, 3)
    raw, linear = outputs["points"].reshape(len(world), -1).astype(float), unit_to_image[:, :2]
    points = raw[:, :2] / size_px
    points_px = (
        refine_landmarks(points, outputs["heatmaps"]) if is_body else points
    ) @ linear.T + unit_to_image[:, 2]
    inside = ((points_px >= 0) & (points_px < image_size_px)).all(axis=1)
    return {
        "presence": outputs["presence"],
        "points_px": points_px,
        "visibility": np.where(inside, sigmoid(raw[:, 3]) if is_body else 1.0, 0.0),
        "shape_m": np.column_stack([world[:, :2] @ linear.T / np.hypot(*linear[0]), world[:, 2]]),
        "square": body_square(*points_px[HIPS_POINT : HIPS_POINT + 2]) if is_body else hand_square(points_px),
    }
