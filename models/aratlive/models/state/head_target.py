"""How far the hand, or the object in it, is from the place on the head that an item aims at."""

import math

import numpy as np

from aratlive.models.arrays import Floats, length, lengths, unit
from aratlive.models.perception.landmarks import PALM
from aratlive.models.protocol.definitions import Touch
from aratlive.models.state.body_estimator import BodyEstimate
from aratlive.models.state.body_model import Point
from aratlive.models.state.detector_errors import DetectorErrors

_LIPS_TO_BONE_M, _FINGER_RADIUS_M = 0.02, 0.012
_ALONG_SCALP = 0.6  # the top and back of the head are patches, not points
_ABOVE_NOSE_M, _ABOVE_EYES_M = 0.01, 0.03
_MOUTH_SIGMA_M, _HIDDEN_SIGMA_M = 0.008, 0.12
# In one view, the arm's angles put a hand that touches the lips 5 to 17 cm in front of them.
_UNSEEN_DEPTH_M = 0.18
_FINGERS = [3, 4, *(joint for knuckle in PALM[1:] for joint in range(knuckle + 1, knuckle + 4))]
_PALM_PATCHES = [PALM[:4], PALM[1:], [6, 10, 14, 18]]


def head_centre_m(body: BodyEstimate) -> Floats:
    return np.asarray((body.points_m[Point.EAR] + body.points_m[Point.OTHER_EAR]) / 2)


def site_of(touch: Touch, body: BodyEstimate, errors: DetectorErrors) -> tuple[Floats, Floats]:
    """The place, and the direction in which the head's surface faces there."""
    if touch.site == "mouth":
        return body.points_m[Point.MOUTH], body.head_rotation[:, 0]
    offset_m = body.head_rotation @ errors.head_sites[touch.site].offset_m
    return head_centre_m(body) + offset_m, unit(offset_m)


def hand_gap(
    touch: Touch,
    body: BodyEstimate,
    errors: DetectorErrors,
    hand_m: Floats,
    hand_sigma_m: float,
    lone_camera_m: Floats | None,
) -> tuple[float, float]:
    """The gap and its sigma. `lone_camera_m` is where the camera is, if only one shows the patient."""
    site_m, outward = site_of(touch, body, errors)
    site_sigma_m = _MOUTH_SIGMA_M if touch.site == "mouth" else errors.head_sites[touch.site].sigma_m
    sigma_m = math.hypot(site_sigma_m, hand_sigma_m)
    if lone_camera_m is None:
        return _gap_in_depth_m(touch, hand_m - site_m, outward), sigma_m
    sight, rays_m = unit(site_m - lone_camera_m), hand_m - lone_camera_m
    # The hand is slid along its lines of sight to the site's depth. What the arm's angles say of its real
    # depth counts only beyond what they can be wrong by.
    distance_m = length(site_m - lone_camera_m)
    slid_m = lone_camera_m + rays_m * (distance_m / np.maximum(rays_m @ sight, 0.01))[:, None]
    touching_m = rays_m if touch.site == "mouth" else rays_m[PALM]
    too_near_m = max(float(np.abs(touching_m @ sight - distance_m).min()) - _UNSEEN_DEPTH_M, 0.0)
    gap_m = math.hypot(_gap_in_picture_m(touch, body, slid_m, site_m, outward), too_near_m)
    # From above, or from the far side of the head, a hand on its site looks like one that is short of it.
    is_hidden = sight @ outward > 0.4 or abs(sight[2]) > 0.7
    return gap_m, _HIDDEN_SIGMA_M if is_hidden and gap_m < 2 * touch.within_m else sigma_m


def _gap_to_scalp_m(from_site_m: Floats, outward: Floats) -> float:
    palm_m = from_site_m[_PALM_PATCHES].mean(axis=1)
    normal_m = np.outer(palm_m @ outward, outward)
    return float(lengths(normal_m + _ALONG_SCALP * (palm_m - normal_m)).min())


def _gaps_to_mouth_m(from_site_m: Floats) -> tuple[float, float]:
    """Of the fingers, and of the palm."""
    palm_m = from_site_m[_PALM_PATCHES[:2]].mean(axis=1)
    return float(lengths(from_site_m[_FINGERS]).min()), float(lengths(palm_m).min())


def _gap_in_depth_m(touch: Touch, from_site_m: Floats, outward: Floats) -> float:
    if touch.site != "mouth":
        return _gap_to_scalp_m(from_site_m, outward)
    by_fingers_m, by_palm_m = _gaps_to_mouth_m(from_site_m - _LIPS_TO_BONE_M * outward)
    return min(max(by_fingers_m - _FINGER_RADIUS_M, 0.0), by_palm_m)


def _gap_in_picture_m(
    touch: Touch, body: BodyEstimate, hand_m: Floats, site_m: Floats, outward: Floats
) -> float:
    if touch.site != "mouth":
        return _gap_to_scalp_m(hand_m - site_m, outward)
    # A hand at the eyes or forehead can cover the mouth in a picture, so fingers count only if they end
    # there, and the palm only if they stay below the brow.
    by_fingers_m, by_palm_m = _gaps_to_mouth_m(hand_m - site_m)
    above_nose_m, above_eyes_m = hand_m[:, 2].max() - body.points_m[[Point.NOSE, Point.EYES], 2]
    by_fingers_m = max(by_fingers_m, touch.within_m + 2 * (above_nose_m - _ABOVE_NOSE_M))
    by_palm_m = max(by_palm_m, touch.within_m + (above_eyes_m - _ABOVE_EYES_M) / 2)
    return float(min(by_fingers_m, by_palm_m))
