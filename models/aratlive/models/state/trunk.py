"""How far the shoulders and head have moved.

Each view is compared with its own first frames. The body network's error is mostly a fixed offset
in a given view, so differences are far better than triangulated positions, and they do not jump
when a view is gained or lost.
"""

import math
from dataclasses import dataclass

import numpy as np

from aratlive.models.arrays import Floats, length, unit
from aratlive.models.perception.landmarks import EARS, NOSE, SHOULDERS
from aratlive.models.perception.pose import Pose
from aratlive.models.perception.trial_setup import TrialSetup

_BASELINE_S = 0.3
_SIDE_VIEW_SIGMA_M, _OVERHEAD_SIGMA_M = 0.012, 0.025
_RELATIVE_SIGMA = 0.06
# A moved camera is steadied by the background, which shifts less than the patient does if the camera
# travelled as well as turned. This much of the correction is taken as doubt.
_PARALLAX_SHARE = 0.3
_WIDTH_SIGMA = 0.05  # of the shoulders' apparent width, which also changes as an arm rises
# Forward travel to expect where no view shows it, as mean and deviation. Leaning helps a hand to
# a shelf, but not to the head.
_PRIOR_WITH_OBJECT_M, _PRIOR_GROSS_M = (0.08, 0.1), (0.0, 0.035)


@dataclass(frozen=True)
class TrunkReading:
    travel_m: float
    sigma_m: float
    head_drop_m: float


class TrunkGauge:
    def __init__(self, setup: TrialSetup) -> None:
        self._setup = setup
        self._first_s: float | None = None
        self._baselines: dict[int, list[Floats]] = {}

    def step(self, time_s: float, pose: Pose) -> TrunkReading | None:
        """None if no view that saw the start sees the shoulders now."""
        self._first_s = time_s if self._first_s is None else self._first_s
        steadiest_m = math.inf  # the parallax in the view that moved least
        information, pull, head_drops_m = np.zeros((3, 3)), np.zeros(3), []
        shoulders_m = pose.body.position_m[SHOULDERS].mean(axis=0)
        for view, body in pose.bodies.items():
            camera = self._setup.cameras[view]
            if body.visibility[SHOULDERS].min() < 0.3:
                continue
            now = camera.normalise(body.points_px[[*SHOULDERS, *EARS, NOSE]])
            if time_s - self._first_s <= _BASELINE_S:
                self._baselines.setdefault(view, []).append(now)
            if view not in self._baselines:
                continue
            start = np.mean(self._baselines[view], axis=0)
            depth_m = float(camera.to_camera(shoulders_m)[2])
            shifts_m = (now - start) * depth_m
            ray = unit(now[:2].mean(axis=0)) @ camera.rotation
            across = np.eye(3) - np.outer(ray, ray)
            view_sigma_m = _OVERHEAD_SIGMA_M if body.seen_from_above else _SIDE_VIEW_SIGMA_M
            parallax_m = _PARALLAX_SHARE * body.camera_shift_px / camera.focal_px * depth_m
            weight = 1 / (view_sigma_m**2 + parallax_m**2)
            steadiest_m = min(steadiest_m, parallax_m)
            information += weight * across
            pull += weight * across @ (shifts_m[:2].mean(axis=0) @ camera.rotation)
            if not body.seen_from_above:
                # Only the drop: an arm in front of the face pulls its landmarks sideways.
                head_m = (shifts_m[2:].mean(axis=0) - shifts_m[:2].mean(axis=0)) @ camera.rotation
                head_drops_m.append(-float(head_m @ pose.axes.up))
                # Face on, coming closer shows only as the shoulders growing wider.
                face_on = max(-float(ray @ pose.axes.forward), 0.0) ** 4
                weight = face_on / ((_WIDTH_SIGMA * depth_m) ** 2 + parallax_m**2)
                growth = length(now[0] - now[1]) / max(length(start[0] - start[1]), 1e-6)
                information += weight * np.outer(ray, ray)
                pull -= weight * ray * depth_m * max(1 - 1 / max(growth, 1e-6), 0)
        if not information.any():
            return None
        mean_m, sigma_m = _PRIOR_WITH_OBJECT_M if self._setup.item.has_object else _PRIOR_GROSS_M
        precisions, directions = np.linalg.eigh(information)
        weakest, weight = directions[:, 0], max(sigma_m**-2 - precisions[0], 0.0)
        information += weight * np.outer(weakest, weakest)
        pull += weight * weakest * mean_m * (weakest @ pose.axes.forward)
        covariance_m2 = np.linalg.inv(information)
        travel_m = length(covariance_m2 @ pull)
        forward_m2 = float(pose.axes.forward @ covariance_m2 @ pose.axes.forward)
        return TrunkReading(
            travel_m,
            math.sqrt(max(forward_m2, steadiest_m**2) + (_RELATIVE_SIGMA * travel_m) ** 2),
            float(np.mean(head_drops_m or [0])),
        )
