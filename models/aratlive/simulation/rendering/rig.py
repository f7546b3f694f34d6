"""The three cameras."""

from dataclasses import replace

import cv2
import numpy as np

from aratlive.models.arrays import Floats, unit
from aratlive.models.geometry.camera import Camera
from aratlive.simulation.figure.performance import Performance
from aratlive.simulation.figure.rotations import Z, about
from aratlive.simulation.rendering.look import Look

SIZE_PX = (640, 480)
_FOCAL_PX, _ZOOM = 550.0, 2.5


def place_cameras(performance: Performance, look: Look) -> tuple[Camera, ...]:
    """Ipsilateral, top and contralateral, in the performance's world."""
    rng = np.random.default_rng([look.seed, 6])
    # The zoomed camera stands further back for a gross item, to hold both the lap and the head.
    far_m = 1.9 if performance.object_m is not None else 2.75
    views = {
        "ipsilateral": ([1.6, 0.05, 0.27], [0.15, 0.25, 0.15], [0, 0, 1], 1),
        # Tilted so that the body detector sees some face, but not so far that the shelf hides the hand.
        "top": ([0, 0.3, 1.5], [0.12, 0.08, 0.12], [0, -1, 0], 1),
        "contralateral": ([-far_m, 0.12, 0.25], [0.08, 0.15, 0.12], [0, 0, 1], _ZOOM),
    }
    cameras = []
    for name, (offset_m, spread_m, up, zoom) in views.items():
        position, aim, lens = look.camera_jitter * rng.uniform(-1, 1, (3, 3))
        eye_m = performance.look_at_m[name] + (offset_m + position * spread_m) * performance.flip
        forward = unit(performance.look_at_m[name] + 0.04 / zoom * aim * performance.flip - eye_m)
        right = unit(np.cross(forward, np.array(up, float)))
        rotation = about(Z, 3 * lens[0]) @ np.array([right, np.cross(forward, right), forward])
        focal_px = _FOCAL_PX * zoom * (1 + 0.04 * lens[1])
        matrix = np.array([[focal_px, 0, SIZE_PX[0] / 2], [0, focal_px, SIZE_PX[1] / 2], [0, 0, 1]])
        distortions = np.array([-look.barrel, 0, 0, 0, 0])
        cameras.append(Camera(name, SIZE_PX, matrix, distortions, rotation, -rotation @ eye_m))
    return tuple(cameras)


def arbitrary_frame(look: Look) -> tuple[Floats, Floats]:
    """A rotation and a shift from the world into a calibration's frame, which owes nothing to gravity."""
    rng = np.random.default_rng([look.seed, 7])
    rotation = cv2.Rodrigues(unit(rng.normal(size=3)) * rng.uniform(0.5, 3))[0]
    return np.asarray(rotation, np.float64), rng.uniform(-1, 1, 3)


def in_frame(camera: Camera, rotation: Floats, shift_m: Floats) -> Camera:
    turned = camera.rotation @ rotation.T
    return replace(camera, rotation=turned, translation_m=camera.translation_m - turned @ shift_m)


def calibration_toml(cameras: list[Camera]) -> str:
    """In Anipose's layout."""
    return "\n".join(
        f'[cam_{index}]\nname = "{camera.name}"\nsize = {list(camera.size_px)}\n'
        f"matrix = {camera.matrix.tolist()}\ndistortions = {camera.distortions.tolist()}\n"
        f"rotation = {cv2.Rodrigues(camera.rotation)[0].ravel().tolist()}\n"
        f"translation = {camera.translation_m.tolist()}\n"
        for index, camera in enumerate(cameras)
    )
