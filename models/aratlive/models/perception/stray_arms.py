"""Notices the views in which the body network has drawn the tested arm on something else.

From the far side it draws a raised arm on top of the resting one, and over the head it folds the arm away.
The hand is followed from frame to frame, so it says where the arm really ends.
"""

from collections.abc import Mapping
from itertools import combinations

from aratlive.models.arrays import Floats, length
from aratlive.models.geometry.triangulation import ray_gaps
from aratlive.models.perception.landmarks import WRIST, Body, Hand
from aratlive.models.perception.trial_setup import TrialSetup

SAME_WRIST_M = 0.15


def stray_arms(
    setup: TrialSetup, bodies: Mapping[int, Body], hands: Mapping[int, Hand], wrist_m: Floats
) -> set[int]:
    """`wrist_m` is where the hand last was. No view is named if it is the hand that seems to have strayed."""
    rays = {}
    for view, body in bodies.items():
        camera, drawn_px = setup.cameras[view], body.points_px[[setup.arm.wrist]]
        hand_px = hands[view].points_px[WRIST] if view in hands else camera.project(wrist_m[None])[0]
        if length(drawn_px[0] - hand_px) > SAME_WRIST_M * camera.px_per_m(wrist_m):
            rays[view] = camera.position_m, camera.rays(drawn_px)
    is_borne_out = len(rays) < len(bodies) or len(hands) > 1
    agree_elsewhere = any(ray_gaps(*a, *b)[0] < SAME_WRIST_M / 3 for a, b in combinations(rays.values(), 2))
    return set(rays) if is_borne_out and not agree_elsewhere else set()
