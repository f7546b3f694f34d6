"""How far the hand is from the place on the head that a gross movement aims at."""

import numpy as np

from aratlive.models.arat.items import Target
from aratlive.models.arat.rules import CONTACT_M
from aratlive.models.arrays import Floats, lengths, unit
from aratlive.models.landmarks import EARS, EYES, FINGERTIPS, MOUTH_CORNERS, NOSE, PALM
from aratlive.models.motion.reconstruction import Pose
from aratlive.models.trial_setup import TrialSetup

_CROWN_M, _OCCIPUT_M = 0.135, 0.105  # from between the ears to the middle of a hand lying there
_ALONG_SCALP = 0.55  # the top and back of the head are patches, not points
_RESOLUTION_M = 0.025  # an offset along an axis known less well than this is discounted
_ABOVE_NOSE_M, _ABOVE_EYES_M = 0.01, 0.03
_SIGMA_WITH_FINGERS_M, _SIGMA_FROM_WRIST_M, _SIGMA_OUT_OF_SIGHT_M = 0.01, 0.035, 0.12
_FINGERS = [*FINGERTIPS, 7, 11, 15, 19]


def target_gap(setup: TrialSetup, pose: Pose) -> tuple[float, float]:
    """The gap and its standard deviation, in metres."""
    target = setup.item.target
    target_m, outward = _place_on_head(target, pose)
    hand_m = pose.hand.position_m
    sigma_m = _SIGMA_WITH_FINGERS_M if pose.hands else _SIGMA_FROM_WRIST_M
    if not (pose.depth_known and pose.body.fixed[NOSE]):
        view = next(iter(pose.hands if pose.hands and not pose.depth_known else pose.bodies), 0)
        origin_m = setup.cameras[view].position_m
        sight = unit(target_m - origin_m)
        # Without depth, the hand is taken to be as far from the camera as its target.
        rays = hand_m - origin_m
        hand_m = origin_m + rays * ((target_m - origin_m) @ sight / np.maximum(rays @ sight, 0.01))[:, None]
        # From above, or from the far side of the head, a hand on its target looks like one held before it.
        blindness = max((float(sight @ outward) - 0.4) / 0.6, float(abs(sight @ pose.axes.up) > 0.7))
        sigma_m += _SIGMA_OUT_OF_SIGHT_M * blindness

    palm_m = np.array([hand_m[PALM].mean(axis=0), hand_m[PALM[1:]].mean(axis=0)]) - target_m
    covariance_m2 = pose.body.covariance_m2[NOSE]
    if target is not Target.MOUTH:
        normal_m = np.outer(palm_m @ outward, outward)
        return float(_discounted(normal_m + _ALONG_SCALP * (palm_m - normal_m), covariance_m2).min()), sigma_m

    # A hand on its way to the eyes or forehead can cover the mouth, so fingers count only if they end
    # there, and the palm only if they stay below the brow.
    top_m = float((hand_m @ pose.axes.up).max())
    nose_m, *eyes_m = pose.body.position_m[[NOSE, *EYES]] @ pose.axes.up
    contact_m = CONTACT_M[target]
    by_fingers_m = _discounted(hand_m[_FINGERS] - target_m, covariance_m2).min()
    by_palm_m = _discounted(palm_m, covariance_m2).min()
    return float(
        min(
            max(by_fingers_m, contact_m + 2 * (top_m - nose_m - _ABOVE_NOSE_M)),
            max(by_palm_m, contact_m + (top_m - max(eyes_m) - _ABOVE_EYES_M) / 2),
        )
    ), sigma_m


def _place_on_head(target: Target | None, pose: Pose) -> tuple[Floats, Floats]:
    """The target, and the direction in which the head's surface faces there."""
    body_m, forward, up = pose.body.position_m, pose.axes.forward, pose.axes.up
    if target is Target.MOUTH:
        return body_m[MOUTH_CORNERS].mean(axis=0), forward
    if target is Target.TOP_OF_HEAD:
        return body_m[EARS].mean(axis=0) + _CROWN_M * up, up
    return body_m[EARS].mean(axis=0) - _OCCIPUT_M * forward + 0.02 * up, -forward


def _discounted(offsets_m: Floats, covariance_m2: Floats) -> Floats:
    variances_m2, axes = np.linalg.eigh(covariance_m2)
    return lengths(offsets_m @ axes / np.sqrt(1 + (variances_m2 / _RESOLUTION_M**2) ** 2))
