"""Triangulates each frame's landmarks afresh, to aim the trackers and to place the fingers.

The body model does not aim the trackers, because a filter that chose its own evidence could keep a mistake.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from aratlive.models.arrays import Floats, mean_of, unit
from aratlive.models.compiling import Doubles2, compiled
from aratlive.models.geometry.bones import Bones
from aratlive.models.geometry.triangulation import UNKNOWN_DEPTH_SIGMA_M, Points, triangulate
from aratlive.models.perception.axes import axes_without_body, estimate_axes
from aratlive.models.perception.body_sides import with_sides_agreed
from aratlive.models.perception.hand_shape import hand_px_per_m
from aratlive.models.perception.landmarks import (
    BODY_POINTS,
    EARS,
    FACE,
    HAND_BONES,
    HAND_POINTS,
    HIPS,
    MID_SHOULDERS,
    SHOULDERS,
    WRIST,
    Body,
    Hand,
    ViewLandmarks,
)
from aratlive.models.perception.pose import PatientAxes, Pose
from aratlive.models.perception.stray_arms import stray_arms
from aratlive.models.perception.trial_setup import TrialSetup
from aratlive.models.small_algebra import minus, row

_BODY_LIFETIME_S = 0.25
_MIN_VISIBILITY = 0.5
_BODY_SIGMA_M = np.where(np.arange(BODY_POINTS) < FACE.stop, 0.008, 0.018)
_NOTHING_SEEN = np.zeros(BODY_POINTS, bool)
_FINGER_BONE_SIGMA_M = 0.005
_HIDING_DEPTH_M, _HIDING_M, _HIDDEN_DOUBT = 0.025, 0.02, 4.0
_MAX_HAND_TO_BODY_SCALE, _HAND_CHECKS = 1.8, 8
_UNKNOWN_BODY_M2 = np.broadcast_to(np.eye(3), (BODY_POINTS, 3, 3))
_HAND_DEPTH_SIGMA_M = 0.04  # of a joint about the wrist, when a single view sees the hand
# Where the hand works, from the shoulders' midpoint: forward, outward, up. Gives one view its depth.
_TABLE_WORKSPACE_M, _HEAD_WORKSPACE_M = np.array([0.35, 0.15, -0.15]), np.array([0.1, 0.0, 0.2])


class PoseTriangulator:
    """One trial's state. A point seen by one view stays at the depth where two last fixed it."""

    def __init__(self, setup: TrialSetup) -> None:
        self._setup = setup
        self._bodies: dict[int, Body] = {}
        self._bodies_s, self._body_seen = 0.0, _NOTHING_SEEN
        self._body_hand = mean_of(setup.arm[2:], BODY_POINTS)
        self._axes: PatientAxes | None = None
        self._body: Points | None = None
        self._placements, self._is_placed_by_hand = 0, False
        self._hand_checks_left = _HAND_CHECKS
        self._hand_bones = Bones(HAND_BONES, _FINGER_BONE_SIGMA_M)
        self._body_anchors_m = np.zeros((BODY_POINTS, 3))
        self._wrist_anchor_m: Floats = np.zeros(3)
        self._joints_from_wrist_m: Floats = np.zeros((HAND_POINTS, 3))
        self._joints_from_body_hand_m: Floats | None = None
        self._followed_wrist_m: Floats | None = None  # once two views have shown the fingers

    def step(self, time_s: float, views: Sequence[ViewLandmarks]) -> Pose | None:
        """None until a body or a hand has been seen."""
        hands = {view: seen.hand for view, seen in enumerate(views) if seen.hand is not None}
        fresh = {view: seen.body for view, seen in enumerate(views) if seen.body is not None}
        if fresh:
            fresh = self._with_stray_arms_marked(with_sides_agreed(self._setup, fresh), hands)
            self._bodies, self._bodies_s = fresh, time_s
            self._body_seen = (
                np.maximum.reduce([body.visibility for body in fresh.values()]) >= _MIN_VISIBILITY
            )
        bodies = self._bodies if time_s - self._bodies_s < _BODY_LIFETIME_S else {}
        if hands and self._hand_disproves_body(hands, bool(fresh)):
            self._axes, self._body, self._bodies = None, None, {}
            fresh, bodies = {}, {}
        if self._axes is None:
            if not bodies and not hands:
                return None
            self._axes = self._begin_with_body(bodies) if bodies else self._begin_with_hand(hands)
            self._placements, self._is_placed_by_hand = self._placements + 1, not bodies
        if fresh:
            if self._body is None:
                self._place_body(fresh)
            self._body = self._triangulate_body(fresh)
        body = self._body or Points(self._body_anchors_m.copy(), _UNKNOWN_BODY_M2)
        body_seen = self._body_seen if bodies else _NOTHING_SEEN
        if hands:
            hand, depth_known = self._triangulate_hand(hands, bodies)
            if fresh or not bodies:
                self._joints_from_body_hand_m = hand.position_m - self._body_hand_m(body)
        else:
            hand, depth_known = self._carry_hand(body)
        if len(hands) > 1 or self._followed_wrist_m is not None:
            self._followed_wrist_m = hand.position_m[WRIST]
        return Pose(
            self._axes,
            bodies,
            hands,
            body_is_new=bool(fresh),
            body=body,
            body_seen=body_seen,
            hand=hand,
            arm_seen=bool(hands) or bool(body_seen[self._setup.arm.wrist]),
            depth_known=depth_known,
            body_is_placed=self._body is not None,
            is_placed_by_hand=self._is_placed_by_hand,
            placements=self._placements,
        )

    def _with_stray_arms_marked(self, bodies: dict[int, Body], hands: Mapping[int, Hand]) -> dict[int, Body]:
        if self._followed_wrist_m is None:
            return bodies
        strays = stray_arms(self._setup, bodies, hands, self._followed_wrist_m)
        return bodies | {view: replace(bodies[view], stray_points=self._setup.arm[1:]) for view in strays}

    def _hand_disproves_body(self, hands: Mapping[int, Hand], body_is_new: bool) -> bool:
        """The first sights of the hand check a distance that was guessed from the body's size."""
        if not self._setup.item.has_object:
            return False  # a gross movement cannot do without the body
        if (
            self._body is None
            or self._is_placed_by_hand
            or not self._hand_checks_left
            or self._body.fixed.any()
        ):
            return False
        self._hand_checks_left -= body_is_new
        view, hand = next(iter(hands.items()))
        camera = self._setup.cameras[view]
        return hand_px_per_m(hand) > _MAX_HAND_TO_BODY_SCALE * camera.px_per_m(self._wrist_anchor_m)

    def _begin_with_hand(self, hands: Mapping[int, Hand]) -> PatientAxes:
        """Places the hand by its apparent size in one view."""
        view, hand = next(iter(hands.items()))
        camera = self._setup.cameras[view]
        depth_m = camera.focal_px / hand_px_per_m(hand)
        self._wrist_anchor_m = camera.to_world(camera.normalise(hand.points_px[[WRIST]])[0] * depth_m)
        self._body_anchors_m[:] = self._wrist_anchor_m
        return axes_without_body(self._setup, view, hand)

    def _begin_with_body(self, bodies: Mapping[int, Body]) -> PatientAxes:
        axes = estimate_axes(self._setup, bodies)
        self._place_body(bodies)
        workspace_m = _TABLE_WORKSPACE_M if self._setup.item.has_object else _HEAD_WORKSPACE_M
        self._wrist_anchor_m = (MID_SHOULDERS @ self._body_anchors_m) + workspace_m @ axes.rows
        return axes

    def _place_body(self, bodies: Mapping[int, Body]) -> None:
        """By its apparent size in one view."""
        view, body = min(bodies.items(), key=lambda entry: entry[1].seen_from_above)
        camera = self._setup.cameras[view]
        depths_m = np.full(BODY_POINTS, camera.focal_px / body.px_per_m)
        for pair in (EARS, SHOULDERS, HIPS):
            depths_m[pair] += body.shape_m[pair, 2] - body.shape_m[pair, 2].mean()
        self._body_anchors_m[:] = camera.to_world(camera.normalise(body.points_px) * depths_m[:, None])
        self._body_anchors_m[list(self._setup.arm[2:])] = self._wrist_anchor_m

    def _triangulate_body(self, bodies: Mapping[int, Body]) -> Points:
        cameras = [self._setup.cameras[view] for view in bodies]
        points = triangulate(
            np.array([camera.position_m for camera in cameras]),
            np.array([camera.rays(b.points_px) for camera, b in zip(cameras, bodies.values(), strict=True)]),
            np.array([_body_sigma_m(body) for body in bodies.values()]),
            self._body_anchors_m,
        )
        self._body_anchors_m[points.fixed] = points.position_m[points.fixed]
        return points

    def _triangulate_hand(self, hands: Mapping[int, Hand], bodies: Mapping[int, Body]) -> tuple[Points, bool]:
        cameras = self._setup.cameras
        origins = np.array([cameras[view].position_m for view in hands])
        rays = np.array([cameras[view].rays(hand.points_px) for view, hand in hands.items()])
        sigma_m = np.array(
            [
                _hand_sigma_m(hand.shape_m, cameras[view].px_per_m(self._wrist_anchor_m))
                for view, hand in hands.items()
            ]
        )
        # The wrist goes first, because the body's views can give it the depth that one hand view cannot.
        wrist = self._setup.arm.wrist
        others = {view: body for view, body in bodies.items() if view not in hands}
        wrist_point = triangulate(
            np.array([*origins, *(cameras[view].position_m for view in others)]),
            np.array([*rays[:, :1], *(cameras[v].rays(b.points_px[[wrist]]) for v, b in others.items())]),
            np.array([*sigma_m[:, :1], *(_body_sigma_m(body)[[wrist]] for body in others.values())]),
            self._wrist_anchor_m[None],
        )
        depth_known = bool(wrist_point.fixed[0])
        if depth_known:
            self._wrist_anchor_m = wrist_point.position_m[0]
            self._body_anchors_m[list(self._setup.arm[2:])] = self._wrist_anchor_m
        anchor_sigma_m = _HAND_DEPTH_SIGMA_M if depth_known and len(hands) == 1 else UNKNOWN_DEPTH_SIGMA_M
        anchors_m = self._wrist_anchor_m + self._joints_from_wrist_m
        points = triangulate(origins, rays, sigma_m, anchors_m, anchor_sigma_m)
        if depth_known:
            points = self._hand_bones.hold(points)
        if len(hands) > 1:
            self._joints_from_wrist_m = points.position_m - points.position_m[WRIST]
        return points, depth_known

    def _body_hand_m(self, body: Points) -> Floats:
        return self._body_hand @ body.position_m

    def _carry_hand(self, body: Points) -> tuple[Points, bool]:
        arm = self._setup.arm
        joints_m = self._joints_from_body_hand_m
        if joints_m is None:
            # A flat hand along the forearm, until the real one has been seen.
            forearm = unit(body.position_m[arm.wrist] - body.position_m[arm.elbow])
            joints_m = np.outer([-0.04, *[0.02, 0.04, 0.06, 0.07] * 5], forearm)
        covariance_m2 = np.broadcast_to(body.covariance_m2[arm.wrist], (HAND_POINTS, 3, 3))
        if body.fixed[arm.wrist]:
            self._wrist_anchor_m = body.position_m[arm.wrist]
        return Points(self._body_hand_m(body) + joints_m, covariance_m2), bool(body.fixed[arm.wrist])


def _body_sigma_m(body: Body) -> Floats:
    return _BODY_SIGMA_M * body.doubt


@compiled
def _hand_sigma_m(shape_m: Doubles2, px_per_m: float) -> Floats:
    """The network gives no visibility, so a joint counts for less where the rest of the hand hides it."""
    sigma_m = np.full(len(shape_m), 0.002 + 2 / px_per_m)
    for joint in range(len(shape_m)):
        for other in range(len(shape_m)):
            across_m, down_m, behind_m = minus(row(shape_m, joint), row(shape_m, other))
            if behind_m > _HIDING_DEPTH_M and across_m**2 + down_m**2 < _HIDING_M**2:
                sigma_m[joint] *= _HIDDEN_DOUBT
                break
    return sigma_m
