"""Watches a simulated movement through a random rig, with the errors that the detectors make.

The result goes through the same reconstruction and measurement as real landmarks do.
"""

from dataclasses import dataclass, replace

import numpy as np

from aratlive.models.arrays import Floats, Mask, lengths, unit
from aratlive.models.geometry.camera import Camera
from aratlive.models.perception.landmarks import (
    ARMS,
    BODY_POINTS,
    HIPS,
    INDEX_TIP,
    THUMB_TIP,
    Body,
    Hand,
    ViewLandmarks,
)
from aratlive.models.perception.objects.detection import ObjectDetection
from aratlive.models.perception.observation import Observation
from aratlive.models.perception.trial_setup import TrialSetup
from aratlive.models.protocol.items import Item
from aratlive.models.protocol.vocabulary import Side
from aratlive.models.state.detector_errors import DetectorErrors
from aratlive.models.state.record import RATE_HZ, Motion
from aratlive.models.state.replay import replayed_motion
from aratlive.simulation.figure.performance import Performance
from aratlive.simulation.noise import Noise, fitted_noise

# Not fitted: these stand for whatever follows the object, and for the networks' own guesses at depth.
_OBJECT_NOISE = Noise(0.0, 0.002, 0.001)
_BODY_SHAPE_NOISE, _HAND_SHAPE_NOISE = Noise(0.02, 0.015, 0.004), Noise(0.008, 0.008, 0.003)
_HIKE_FOLLOWED = (0.1, 0.7)  # the least and greatest share of a shoulder's hike that the body network shows
_WANDER_FRAMES = 15
_AIM_M = np.array([0, 0, 0.95])


@dataclass(frozen=True)
class _Rig:
    cameras: list[Camera]
    body_views: list[int]
    hand_views: list[int]


def _camera(
    name: str, azimuth_deg: float, elevation_deg: float, zoom: float, rng: np.random.Generator
) -> Camera:
    azimuth, elevation = np.radians([90 + azimuth_deg + rng.normal(0, 8), elevation_deg + rng.normal(0, 4)])
    back = np.array(
        [np.cos(azimuth) * np.cos(elevation), np.sin(azimuth) * np.cos(elevation), np.sin(elevation)]
    )
    position_m = _AIM_M + rng.uniform(1.2, 2.2) * back
    right = unit(np.array([-np.sin(azimuth), np.cos(azimuth), rng.normal(0, 0.02)]))
    right = unit(right - (right @ back) * back)
    rotation = np.array([right, np.cross(-back, right), -back])
    focal_px = zoom * rng.uniform(480, 680)
    matrix = np.array([[focal_px, 0, 320], [0, focal_px, 240], [0, 0, 1]])
    return Camera(name, (640, 480), matrix, rotation=rotation, translation_m=-rotation @ position_m)


def _rig(side: Side, rng: np.random.Generator) -> _Rig:
    tested, kind = 1 if side is Side.LEFT else -1, rng.random()
    if kind < 0.6:
        views = [
            ("ipsilateral", 90 * tested, 8, 1.0),
            ("top", 0, 82, 1.0),
            ("contralateral", -90 * tested, 8, 2.5),
        ]
        return _Rig([_camera(*view, rng) for view in views], [0, 1, 2][: rng.integers(2, 4)], [1, 2])
    if kind < 0.7:
        pair = [
            _camera(name, sign * rng.uniform(18, 50), 12, 1.0, rng) for name, sign in (("a", 1), ("b", -1))
        ]
        return _Rig(pair, [0, 1], [0, 1])
    return _Rig([_camera("only", tested * rng.uniform(-30, 110), rng.uniform(-5, 18), 1.0, rng)], [0], [0])


def _noisy(points_m: Floats, noise: Noise, level: float, rng: np.random.Generator) -> Floats:
    knots = rng.normal(0, noise.wander_m, (len(points_m) // _WANDER_FRAMES + 2, *points_m.shape[1:]))
    index, remainder = np.divmod(np.arange(len(points_m)), _WANDER_FRAMES)
    share = (remainder / _WANDER_FRAMES).reshape(-1, *[1] * (points_m.ndim - 1))
    errors_m = (
        (1 - share) * knots[index] + share * knots[index + 1] + rng.normal(0, noise.jitter_m, points_m.shape)
    )
    return np.asarray(points_m + level * (errors_m + rng.normal(0, noise.offset_m, points_m.shape[1:])))


def _lapses(count: int, per_second: float, rng: np.random.Generator) -> Mask:
    lost = np.zeros(count, bool)
    for start in rng.integers(0, count, rng.poisson(per_second * count / RATE_HZ)):
        lost[start : start + rng.geometric(0.15)] = True
    return lost


def _pixels(camera: Camera, points_m: Floats) -> Floats:
    return camera.project(points_m.reshape(-1, 3)).reshape(*points_m.shape[:-1], 2)


def _bodies(movement: Performance, camera: Camera, level: float, rng: np.random.Generator) -> list[Body]:
    body_m = movement.pose_m
    seen_m = np.concatenate(
        [
            _noisy(body_m[:, :11], fitted_noise().face, level, rng),
            _noisy(body_m[:, 11:], fitted_noise().body, level, rng),
        ],
        axis=1,
    )
    shape_m = (body_m - body_m[:, HIPS].mean(axis=1, keepdims=True)) @ camera.rotation.T
    shape_m = _noisy(shape_m, _BODY_SHAPE_NOISE, level, rng) * rng.lognormal(0, 0.08)
    visibility = rng.uniform(0.7, 1, BODY_POINTS)
    return [Body(px, visibility, shape) for px, shape in zip(_pixels(camera, seen_m), shape_m, strict=True)]


def _hands(
    movement: Performance, camera: Camera, level: float, rng: np.random.Generator
) -> list[Hand | None]:
    hand_m = movement.hand_m
    shape_m = _noisy(
        (hand_m - hand_m.mean(axis=1, keepdims=True)) @ camera.rotation.T, _HAND_SHAPE_NOISE, level, rng
    )
    speed_m_s = RATE_HZ * lengths(np.gradient(hand_m[:, 0], axis=0))
    blurred = speed_m_s > rng.lognormal(np.log(1.5), 0.8)
    lost = _lapses(len(hand_m), rng.exponential(fitted_noise().hand_lapses_per_s), rng) | blurred
    lost[: 1 + rng.geometric(0.3)] = True
    points_px = _pixels(camera, _noisy(hand_m, fitted_noise().hand, level, rng))
    return [
        None if gone else Hand(px, shape) for gone, px, shape in zip(lost, points_px, shape_m, strict=True)
    ]


def _detections(
    item: Item, movement: Performance, rig: _Rig, level: float, rng: np.random.Generator
) -> list[ObjectDetection | None]:
    path_m, count = movement.object_m, len(movement.pose_m)
    if path_m is None or item.object_is_unseeable or rng.random() < 0.04:
        return [None] * count
    size_m = item.object_size_m
    held = lengths(movement.hand_m[:, [THUMB_TIP, INDEX_TIP]].mean(axis=1) - path_m) < size_m / 2 + 0.03
    moved = lengths(path_m - path_m[0]) > 0.007 + size_m * rng.uniform(0.08, 0.3)
    # The patch that is followed may be any part of the object, and the fingers hide some of it.
    patch_m = path_m + rng.normal(0, size_m * (0.5 if rng.random() < 0.25 else 0.08), 3)
    seen_m = patch_m + np.outer(held, rng.normal(0, 0.12 * size_m, 3))
    home_px, tracks = {}, {}
    for view, camera in enumerate(rig.cameras):
        home_px[view] = _pixels(camera, patch_m[:1])[0]
        in_hand = held & (~moved if rng.random() < 0.3 else rng.random() < (0.1 if size_m > 0.03 else 0.5))
        hidden = _lapses(count, 0.3 * level, rng) & held | in_hand
        points_px = np.where(
            moved[:, None], _pixels(camera, _noisy(seen_m, _OBJECT_NOISE, level, rng)), home_px[view]
        )
        tracks[view] = hidden, points_px
    found = min(int(rng.integers(1, 9 if rng.random() < 0.85 else 40)), count)
    detections: list[ObjectDetection | None] = [None] * found
    for frame in range(found, count):
        now_px = {view: points_px[frame] for view, (hidden, points_px) in tracks.items() if not hidden[frame]}
        detections.append(
            ObjectDetection(home_px, now_px, bool(now_px) and not moved[frame], len(tracks) > 1)
        )
    return detections


def _with_hike_understated(movement: Performance, rng: np.random.Generator) -> Performance:
    arm, other, pose_m = ARMS[movement.side], ARMS[movement.side.other], movement.pose_m.copy()
    hike_m = pose_m[:, arm.shoulder, 2] - pose_m[:, other.shoulder, 2]
    pose_m[:, arm.shoulder, 2] -= (1 - rng.uniform(*_HIKE_FOLLOWED)) * (hike_m - hike_m[0])
    return replace(movement, pose_m=pose_m)


def observe(item: Item, movement: Performance, errors: DetectorErrors, rng: np.random.Generator) -> Motion:
    """The grasp network reads pictures, so it has nothing to say here."""
    movement = _with_hike_understated(movement, rng)
    rig, level = _rig(movement.side, rng), rng.lognormal(-0.3, 0.45)
    bodies = {view: _bodies(movement, rig.cameras[view], level, rng) for view in rig.body_views}
    hands = {view: _hands(movement, rig.cameras[view], level, rng) for view in rig.hand_views}
    detections = _detections(item, movement, rig, level, rng)
    cameras = rig.cameras if len(rig.cameras) > 1 else [Camera.uncalibrated("only", rig.cameras[0].size_px)]
    # People test with whatever is to hand, so the object may not be the size that the item says.
    if item.object and rng.random() < 0.2:
        size_m = item.object.size_m * rng.lognormal(0, 0.4)
        item = replace(item, object=item.object.model_copy(update={"size_m": size_m}))
    setup = TrialSetup(item, movement.side, tuple(cameras))
    observations = []
    stride = int(rng.choice([1, 2, 3], p=[0.85, 0.1, 0.05]))
    for frame in range(0, len(movement.pose_m), stride):
        seen_hands = {view: track[frame] for view, track in hands.items()}
        body_due = frame % len(bodies) == 0 or stride > 1 or not any(seen_hands.values())
        views = [
            ViewLandmarks(bodies[view][frame] if body_due and view in bodies else None, seen_hands.get(view))
            for view in range(len(cameras))
        ]
        observations.append(Observation(frame / RATE_HZ, views, detection=detections[frame]))
    return replayed_motion(setup, errors, observations)[0]
