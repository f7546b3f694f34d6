"""How far the hand is from the place on the head that a gross movement aims at."""

import cv2
import numpy as np

from aratlive.models.arrays import Floats, lengths, unit
from aratlive.models.perception.landmarks import EARS, EYES, MOUTH_CORNERS, NOSE, PALM
from aratlive.models.perception.pose import Pose
from aratlive.models.perception.trial_setup import TrialSetup
from aratlive.models.protocol.items import Target
from aratlive.models.protocol.limits import CONTACT_M

# From between the ears, as the body network places them, to the middle of a hand lying there: forward, up.
_PLACES_M = {Target.TOP_OF_HEAD: (-0.015, 0.145), Target.BACK_OF_HEAD: (-0.125, 0.06)}
_LIPS_TO_BONE_M, _FINGER_RADIUS_M = 0.02, 0.012
_ALONG_SCALP = 0.6  # the top and back of the head are patches, not points
_ABOVE_NOSE_M, _ABOVE_EYES_M = 0.01, 0.03
_SIGMA_WITH_FINGERS_M, _SIGMA_FROM_WRIST_M, _SIGMA_OUT_OF_SIGHT_M = 0.008, 0.035, 0.12
_SIGMA_OF_BORROWED_DEPTH_M = 0.008
_FINGERS = [3, 4, *(joint for knuckle in PALM[1:] for joint in range(knuckle + 1, knuckle + 4))]
_PALM_PATCHES = [PALM[:4], PALM[1:], [6, 10, 14, 18]]


class HeadTarget:
    """One trial's state: the way that the head faced at first, so that its targets follow it as it bends."""

    def __init__(self, setup: TrialSetup) -> None:
        self._setup = setup
        self._first_facing: Floats | None = None

    def gap(self, pose: Pose) -> tuple[float, float]:
        """The gap and its standard deviation, in metres."""
        target, has_depth = self._setup.item.target, pose.depth_known and bool(pose.body.fixed[NOSE])
        target_m, outward = self._place(pose)
        hand_m = pose.hand.position_m
        sigma_m = _SIGMA_WITH_FINGERS_M if pose.hands else _SIGMA_FROM_WRIST_M
        if has_depth:
            sigma_m += _SIGMA_OF_BORROWED_DEPTH_M * (len(pose.hands) == 1)
            target_m = target_m + _LIPS_TO_BONE_M * outward * (target is Target.MOUTH)
        else:
            view = next(iter(pose.hands if pose.hands and not pose.depth_known else pose.bodies), 0)
            origin_m = self._setup.cameras[view].position_m
            sight, rays = unit(target_m - origin_m), hand_m - origin_m
            # Without depth, the hand is taken to be as far from the camera as its target.
            hand_m = (
                origin_m + rays * ((target_m - origin_m) @ sight / np.maximum(rays @ sight, 0.01))[:, None]
            )
            # From above, or from the far side of the head, a hand on its target looks like one before it.
            blindness = max((float(sight @ outward) - 0.4) / 0.6, float(abs(sight @ pose.axes.up) > 0.7))
            sigma_m += _SIGMA_OUT_OF_SIGHT_M * blindness

        palm_m = hand_m[_PALM_PATCHES].mean(axis=1) - target_m
        if target is not Target.MOUTH:
            normal_m = np.outer(palm_m @ outward, outward)
            return float(lengths(normal_m + _ALONG_SCALP * (palm_m - normal_m)).min()), sigma_m
        by_fingers_m, by_palm_m = lengths(hand_m[_FINGERS] - target_m).min(), lengths(palm_m[:2]).min()
        if has_depth:
            by_fingers_m = max(by_fingers_m - _FINGER_RADIUS_M, 0.0)
        else:
            # A hand at the eyes or forehead can cover the mouth in a picture, so fingers count only if
            # they end there, and the palm only if they stay below the brow.
            top_m = float((hand_m @ pose.axes.up).max())
            nose_m, *eyes_m = pose.body.position_m[[NOSE, *EYES]] @ pose.axes.up
            by_fingers_m = max(by_fingers_m, CONTACT_M[target] + 2 * (top_m - nose_m - _ABOVE_NOSE_M))
            by_palm_m = max(by_palm_m, CONTACT_M[target] + (top_m - max(eyes_m) - _ABOVE_EYES_M) / 2)
        return float(min(by_fingers_m, by_palm_m)), sigma_m

    def _place(self, pose: Pose) -> tuple[Floats, Floats]:
        """The target, and the direction in which the head's surface faces there."""
        body_m, (forward, _, up) = pose.body.position_m, pose.axes.rows
        head_m = body_m[EARS].mean(axis=0)
        if pose.body.fixed[[NOSE, *EARS]].all():
            facing = unit(body_m[NOSE] - head_m)
            self._first_facing = facing if self._first_facing is None else self._first_facing
            turn = np.asarray(cv2.Rodrigues(np.cross(self._first_facing, facing))[0], np.float64)
            forward, up = turn @ forward, turn @ up
        if self._setup.item.target is Target.MOUTH:
            return body_m[MOUTH_CORNERS].mean(axis=0), forward
        ahead_m, above_m = _PLACES_M[self._setup.item.target]
        offset_m = ahead_m * forward + above_m * up
        return head_m + offset_m, unit(offset_m)
