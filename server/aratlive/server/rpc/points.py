"""Checks a landmarks-only message and turns it into an observation."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np

from aratlive.models.arrays import Floats
from aratlive.models.compiling import Doubles1, Doubles2, compiled
from aratlive.models.errors import InputError
from aratlive.models.geometry.camera import Camera
from aratlive.models.perception.landmarks import (
    BODY_POINTS,
    HAND_POINTS,
    HIPS,
    SHOULDERS,
    Body,
    Hand,
    ViewLandmarks,
)
from aratlive.models.perception.objects.detection import ObjectDetection
from aratlive.models.perception.objects.grasp import GRASP_OUTPUTS
from aratlive.models.perception.observation import Observation
from aratlive.models.perception.picture_check import with_camera_shift
from aratlive.models.perception.view_state import CameraMotion, PictureFault, ViewState
from aratlive.models.small_algebra import cross, minus, norm, plus, row, times
from aratlive.v1 import assessment_pb2 as pb

_PICTURES_AWAY = 50  # a hidden foot may be guessed far outside the picture
_MAX_SHAPE_M, _MAX_LOGIT = 10.0, 1e3
_MIN_PART_M, _MIN_PART_PX = 0.02, 1.0
_TRUNK = np.array([*SHOULDERS, *HIPS])
_MAX_ZOOM, _MAX_TILT_DEG, _MAX_FAULT_S = 10.0, 360.0, 1e6
_FAULTS = {pb.PictureFault.Value(f"PICTURE_FAULT_{fault.name}"): fault for fault in PictureFault}


@compiled
def _are_within(values: Doubles1, low: float, high: float) -> bool:
    count = 0
    for value in values:
        count += low <= value <= high
    return count == len(values)


@compiled
def _extent_px(points_px: Doubles2) -> float:
    """Along the axis on which they spread furthest."""
    extent_px = 0.0
    for axis in range(2):
        low_px, high_px = math.inf, -math.inf
        for place_px in points_px[:, axis]:
            low_px, high_px = min(low_px, place_px), max(high_px, place_px)
        extent_px = max(extent_px, high_px - low_px)
    return extent_px


@compiled
def _trunk_area_m2(corners_m: Doubles2) -> float:
    """Of the shoulders and then the hips."""
    left_m, right_m = row(corners_m, 0), row(corners_m, 1)
    spine_m = times(0.5, minus(plus(left_m, right_m), plus(row(corners_m, 2), row(corners_m, 3))))
    return norm(cross(spine_m, minus(left_m, right_m)))


def _array(values: Sequence[float], name: str, shape: tuple[int, ...], low: float, high: float) -> Floats:
    count = math.prod(shape)
    if len(values) != count or not _are_within(array := np.array(values, float), low, high):
        raise InputError(f"`{name}` needs {count} numbers from {low:g} to {high:g}.")
    return array.reshape(shape)


def _pixels(view: pb.ViewPoints, name: str, camera: Camera, *counts: int) -> Floats:
    reach_px = _PICTURES_AWAY * max(camera.size_px)
    return _array(getattr(view, name), name, (*counts, 2), -reach_px, reach_px)


def _body(view: pb.ViewPoints, camera: Camera) -> Body | None:
    """Trackers fill what they did not find with zeros, so a body with no size is one that was not seen."""
    if not (view.body_px or view.body_shape_m):
        return None
    body = Body(
        _pixels(view, "body_px", camera, BODY_POINTS),
        _array(view.body_visibility, "body_visibility", (BODY_POINTS,), 0, 1),
        _array(view.body_shape_m, "body_shape_m", (BODY_POINTS, 3), -_MAX_SHAPE_M, _MAX_SHAPE_M),
    )
    has_size = _trunk_area_m2(body.shape_m.take(_TRUNK, axis=0)) > _MIN_PART_M**2
    return body if has_size and _extent_px(body.points_px.take(_TRUNK, axis=0)) > _MIN_PART_PX else None


def _hand(view: pb.ViewPoints, camera: Camera) -> Hand | None:
    if not (view.hand_px or view.hand_shape_m):
        return None
    shape_m = _array(view.hand_shape_m, "hand_shape_m", (HAND_POINTS, 3), -_MAX_SHAPE_M, _MAX_SHAPE_M)
    hand = Hand(_pixels(view, "hand_px", camera, HAND_POINTS), shape_m)
    return hand if _extent_px(hand.points_px) > _MIN_PART_PX else None


def _state(view: pb.ViewPoints, camera: Camera) -> ViewState:
    if view.fault and view.fault not in _FAULTS:
        raise InputError(f"Unknown picture fault {view.fault}.")
    if not 0 <= view.fault_duration_s <= _MAX_FAULT_S:
        raise InputError(f"`fault_duration_s` must be from 0 to {_MAX_FAULT_S:g}.")
    motion = None
    if view.camera_motion:
        reach_px = _PICTURES_AWAY * max(camera.size_px)
        a, b, x_px, y_px = _array(view.camera_motion, "camera_motion", (4,), -reach_px, reach_px)
        motion = CameraMotion(np.array([[a, -b, x_px], [b, a, y_px]]))
        if not 1 / _MAX_ZOOM <= motion.scale <= _MAX_ZOOM:
            raise InputError(f"`camera_motion` needs a scale from {1 / _MAX_ZOOM:g} to {_MAX_ZOOM:g}.")
    return ViewState(_FAULTS.get(view.fault), view.fault_duration_s, motion)


def _optional(
    message: pb.PointSet, name: Literal["object_size_m", "object_tilt_deg"], low: float, high: float
) -> float | None:
    if not message.HasField(name):
        return None
    value: float = getattr(message, name)
    if not low <= value <= high:
        raise InputError(f"`{name}` must be from {low:g} to {high:g}.")
    return value


def parse_points(message: pb.PointSet, time_s: float, cameras: Sequence[Camera]) -> Observation:
    given = {view.camera: view for view in message.views[: len(cameras) + 1]}
    if len(given) < len(message.views) or any(index >= len(cameras) for index in given):
        raise InputError("It has an unknown or repeated camera.")
    unread = message.unread_cameras
    if len(unread) > len(cameras) or any(index >= len(cameras) for index in unread) or (unread and given):
        raise InputError("`unread_cameras` must be known cameras, in a set with no `views`.")
    views = [ViewLandmarks() for _ in cameras]
    home_px, now_px = {}, {}
    states = {index: _state(view, cameras[index]) for index, view in given.items() if not view.no_frame}
    for index, view in given.items():
        seen = ViewLandmarks(_body(view, cameras[index]), _hand(view, cameras[index]))
        views[index] = with_camera_shift(seen, states.get(index), cameras[index].size_px)
        if view.object_home_px:
            home_px[index] = _pixels(view, "object_home_px", cameras[index])
        if view.object_px:
            now_px[index] = _pixels(view, "object_px", cameras[index])
    if (now_px and not home_px) or (message.object_at_home and not now_px):
        raise InputError("`object_at_home` needs an `object_px`, and that needs an `object_home_px`.")
    if (
        not cameras[0].calibrated
        and len({i for i, seen in enumerate(views) if seen.body or seen.hand} | {*home_px, *now_px}) > 1
    ):
        raise InputError("Without a calibration, only one view may have points.")
    logits = message.grasp_logits
    size_m = _optional(message, "object_size_m", 0, _MAX_SHAPE_M)
    tilt_deg = _optional(message, "object_tilt_deg", -_MAX_TILT_DEG, _MAX_TILT_DEG)
    return Observation(
        time_s,
        views if given else [],
        frozenset(states if given else message.unread_cameras),
        ObjectDetection(home_px, now_px, message.object_at_home, message.object_confirmed, size_m, tilt_deg)
        if home_px
        else None,
        _array(logits, "grasp_logits", (GRASP_OUTPUTS,), -_MAX_LOGIT, _MAX_LOGIT) if logits else None,
        message.disagreements,
        states,
    )
