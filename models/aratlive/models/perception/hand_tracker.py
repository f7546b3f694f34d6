"""Follows the tested hand in the two views that show most of it."""

import itertools
import math
from collections import Counter
from collections.abc import Mapping

import cv2
import numpy as np

from aratlive.models.arrays import Floats, Picture, length, lengths, median, unit
from aratlive.models.geometry.triangulation import ray_gaps
from aratlive.models.perception.crops import IMAGE_UP, Crop, hand_crop
from aratlive.models.perception.hand_trail import HandTrail
from aratlive.models.perception.landmarks import MID_SHOULDERS, SHOULDERS, WRIST, Arm, Hand
from aratlive.models.perception.looks import find_palms, in_picture, look_at_hand
from aratlive.models.perception.pose import Pose
from aratlive.models.perception.retry import Retry
from aratlive.models.perception.stray_arms import SAME_WRIST_M
from aratlive.models.perception.trial_setup import TrialSetup
from aratlive.models.steps import Steps, together

_WANTED_VIEWS = 2
SEARCH_SIDE_M, HAND_CROP_SIDE_M = 0.7, 0.3
_MAX_HAND_LENGTH_M, _MAX_REACH_M = 0.24, 0.55
_WAIT_WITHOUT_HAND_S, _WAIT_FOR_ANOTHER_VIEW_S = 0.09, 0.5
_AGREED_WRIST_M = 0.08
_OTHER_WRIST_MARGIN_M = 0.04
_MAX_RAY_GAP_M = 0.04
_MAX_STRIKES = 3  # the body's wrist lags and glitches, so one mismatch does not end a track
_BETTER_PAIR_RATIO = 1.3

Found = tuple[Hand, Crop]


class HandTracker:
    """One trial's state. A hand is the tested one if it is at the body's wrist on that side.

    The network's own left or right is not used: it flips with mirroring and with the viewpoint.
    """

    def __init__(self, setup: TrialSetup) -> None:
        self._setup = setup
        self._crops: dict[int, Crop] = {}
        self._strikes: Counter[int] = Counter()
        self._trail, self._looked_s = HandTrail(), 0.0
        self._expected_m: Floats | None = None
        self._retries = [Retry() for _ in setup.cameras]
        self.disagreements = 0  # looks in which two views did not put the hand in the same place

    def surprise_m(self, pose: Pose) -> float:
        """How far the last look, which gave this pose, found the hand from where it was expected."""
        return math.inf if self._expected_m is None else length(pose.palm_m - self._expected_m)

    def step(self, time_s: float, images: Mapping[int, Picture], pose: Pose | None) -> Steps[dict[int, Hand]]:
        if pose is None:
            return {}
        self._trail.note(self._looked_s, pose)
        self._looked_s = time_s
        step_m = self._trail.expected_step_m(time_s) if len(pose.hands) > 1 else np.zeros(3)
        self._expected_m = pose.palm_m + step_m
        tracked = [view for view in self._crops if view in images]
        searched = self._views_to_search(time_s, images, pose)
        results = yield from together(
            [self._follow(view, images[view], pose, step_m) for view in tracked]
            + [self._search(view, images[view], pose) for view in searched]
        )
        looks = {
            view: found
            for view, found in zip(tracked + searched, results, strict=True)
            if found and self._trail.could_be(time_s, self._setup.cameras[view], found[0])
        }
        kept = self._choose({view: hand for view, (hand, _) in looks.items()}, pose)
        if len(kept) == _WANTED_VIEWS:
            self._crops.clear()  # including that of a view which has no frame just now
        for view in tracked + searched:
            if view in kept:
                self._crops[view] = looks[view][1]
                self._retries[view].succeeded()
            else:
                self._crops.pop(view, None)
                self._retries[view].failed(time_s, _WAIT_FOR_ANOTHER_VIEW_S if kept else _WAIT_WITHOUT_HAND_S)
                del self._strikes[view]
        return kept

    def _views_to_search(self, time_s: float, images: Mapping[int, Picture], pose: Pose) -> list[int]:
        """At most one a frame: while views are lacking, or when another would make a much better pair."""
        due = [
            view
            for view in images
            if view not in self._crops and self._retries[view].due_s <= time_s
            if (self._setup.calibrated or view in pose.bodies or len(images) == 1)
            and self._may_show_hand(view, images[view], pose)
        ]
        if len(self._crops) >= _WANTED_VIEWS and due:
            hands_px = {
                view: self._setup.cameras[view].project(pose.hand.position_m) for view in [*self._crops, *due]
            }
            a, b, *_ = self._crops
            floor = _BETTER_PAIR_RATIO * self._pair_merit(hands_px, a, b, pose)
            due = [
                view
                for view in due
                if max(self._pair_merit(hands_px, view, kept, pose) for kept in (a, b)) > floor
            ]
        return sorted(due, key=lambda view: (self._retries[view].failures, view not in pose.bodies))[:1]

    def _pair_merit(self, hands_px: Mapping[int, Floats], a: int, b: int, pose: Pose) -> float:
        """Both should show much of the hand, and not along the same line, as opposite views do."""
        sights = [unit(pose.palm_m - self._setup.cameras[view].position_m) for view in (a, b)]
        sine = math.sqrt(max(1 - float(sights[0] @ sights[1]) ** 2, 0))
        return float((_area_px2(hands_px[a]) * _area_px2(hands_px[b])) ** 0.25 * sine)

    def _may_show_hand(self, view: int, image: Picture, pose: Pose) -> bool:
        palm_px = self._setup.cameras[view].project(pose.palm_m[None])
        return view in pose.bodies or bool(in_picture(palm_px, image)[0])

    def _follow(self, view: int, image: Picture, pose: Pose, step_m: Floats) -> Steps[Found | None]:
        last_px, expected_px = self._setup.cameras[view].project(
            np.array([pose.palm_m, pose.palm_m + step_m])
        )
        crop = self._crops[view]
        ahead = Crop(crop.centre_px + expected_px - last_px, crop.side_px, crop.up)
        # One view leans on the network's own 3D shape, which eight bits disturb. Two need only its points.
        found = yield from look_at_hand(image, ahead, may_be_rough=len(pose.hands) > 1)
        if found is None:
            return None
        doubted = bool(pose.bodies) and not self._is_tested(view, found[0].points_px, pose)
        self._strikes[view] = self._strikes[view] + 1 if doubted else 0
        return found if self._strikes[view] < _MAX_STRIKES else None

    def _search(self, view: int, image: Picture, pose: Pose) -> Steps[Found | None]:
        """Looks where the hand should be, and only if that fails runs the costlier palm detector."""
        expected = self._expected_crop(view, pose)
        found = yield from look_at_hand(image, expected)
        if found is None or not self._is_tested(view, found[0].points_px, pose):
            side_px = SEARCH_SIDE_M * self._setup.cameras[view].px_per_m(pose.palm_m)
            palms = yield from find_palms(image, Crop(expected.centre_px, side_px, expected.up))
            if not palms:
                return None
            nearest = min(palms, key=lambda palm: length(palm.centre_px - expected.centre_px))
            found = yield from look_at_hand(image, nearest)
        # A second look, through the crop that tracking would use, rejects most things that are not hands.
        found = found and (yield from look_at_hand(image, found[1]))
        return found if found and self._is_tested(view, found[0].points_px, pose) else None

    def _expected_crop(self, view: int, pose: Pose) -> Crop:
        camera, arm = self._setup.cameras[view], self._setup.arm
        if (pose.hands and pose.depth_known) or not pose.bodies or pose.has_stray_arm:
            return hand_crop(camera.project(pose.hand.position_m))
        return crop_at_wrist(self._arm_px(view, arm, pose), camera.px_per_m(pose.palm_m))

    def _arm_px(self, view: int, arm: Arm, pose: Pose) -> Floats:
        """By all the views if they agree on the wrist, since any one of them may have invented it."""
        if (not pose.bodies or pose.has_stray_arm) and arm == self._setup.arm:
            return self._setup.cameras[view].project(pose.hand.position_m[[WRIST, WRIST, WRIST, 17, 5]])
        agreed = len(pose.bodies) > 2 and pose.body.sigma_m[arm.wrist] < _AGREED_WRIST_M
        if view in pose.bodies and not agreed:
            return pose.bodies[view].points_px[list(arm)]
        return self._setup.cameras[view].project(pose.body.position_m[list(arm)])

    def _wrist_offset_m(self, view: int, hand_px: Floats, arm: Arm, pose: Pose) -> float:
        offset_px = length(hand_px[WRIST] - self._arm_px(view, arm, pose)[2])
        return offset_px / self._setup.cameras[view].px_per_m(pose.palm_m)

    def _is_tested(self, view: int, hand_px: Floats, pose: Pose) -> bool:
        if not pose.body_is_placed:
            return self._wrist_offset_m(view, hand_px, self._setup.arm, pose) < SAME_WRIST_M
        # A track can swell until it takes the forearm for a hand.
        camera = self._setup.cameras[view]
        nearest_m = camera.to_camera(pose.body.position_m[self._setup.arm.shoulder])[2] - _MAX_REACH_M
        if lengths(hand_px - hand_px[WRIST]).max() * nearest_m > _MAX_HAND_LENGTH_M * camera.focal_px:
            return False
        if not self._trail.has_begun and self._rests_on_other_side(view, hand_px, pose):
            return False
        own_m = self._wrist_offset_m(view, hand_px, self._setup.arm, pose)
        other_m = self._wrist_offset_m(view, hand_px, self._setup.other_arm, pose)
        return own_m < min(SAME_WRIST_M, other_m + _OTHER_WRIST_MARGIN_M)

    def _rests_on_other_side(self, view: int, hand_px: Floats, pose: Pose) -> bool:
        """From above, the body network often draws the tested arm towards the other hand."""
        if not pose.body.fixed[SHOULDERS].all():
            return False
        camera, rest_m = self._setup.cameras[view], pose.body.position_m[self._setup.arm.wrist]
        outward = pose.axes.rows[1]
        rest_m = rest_m - outward * ((rest_m - (MID_SHOULDERS @ pose.body.position_m)) @ outward)
        sides_px = camera.project(rest_m + np.outer([SAME_WRIST_M, -SAME_WRIST_M], outward))
        own_px, other_px = lengths(sides_px - hand_px[WRIST])
        return bool(own_px - other_px > SAME_WRIST_M / 2 * camera.px_per_m(rest_m))

    def _choose(self, hands: dict[int, Hand], pose: Pose) -> dict[int, Hand]:
        """The best agreeing pair, or failing that the view nearest the wrist."""
        if len(hands) < 2:
            return hands
        pairs = [pair for pair in itertools.combinations(hands, 2) if self._agree(hands, *pair)]
        if len(pairs) > 1:
            hands_px = {view: hand.points_px for view, hand in hands.items()}
            pairs.sort(key=lambda pair: -self._pair_merit(hands_px, pair[0], pair[1], pose))
        if pairs:
            return {view: hands[view] for view in sorted(pairs[0])}
        self.disagreements += 1
        view = min(hands, key=lambda v: self._wrist_offset_m(v, hands[v].points_px, self._setup.arm, pose))
        return {view: hands[view]}

    def _agree(self, hands: dict[int, Hand], view_a: int, view_b: int) -> bool:
        a, b = self._setup.cameras[view_a], self._setup.cameras[view_b]
        rays_a, rays_b = a.rays(hands[view_a].points_px), b.rays(hands[view_b].points_px)
        return bool(median(ray_gaps(a.position_m, rays_a, b.position_m, rays_b)) < _MAX_RAY_GAP_M)


def crop_at_wrist(arm_px: Floats, px_per_m: float) -> Crop:
    """Where the body's rough points of an arm say that its hand is."""
    _, _, wrist_px, little_px, index_px = arm_px
    knuckles_px = (2 * index_px + little_px) / 3
    up = unit(knuckles_px - wrist_px) if length(knuckles_px - wrist_px) > 1 else IMAGE_UP
    return Crop(knuckles_px, HAND_CROP_SIDE_M * px_per_m, up)


def _area_px2(points_px: Floats) -> float:
    return float(cv2.contourArea(cv2.convexHull(points_px.astype(np.float32))))
