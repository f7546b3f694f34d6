"""Follows the patient's body in the views that show it best."""

from collections.abc import Mapping

import numpy as np

from aratlive.models.arrays import Pixels, length, unit
from aratlive.models.geometry.triangulation import ray_gaps
from aratlive.models.landmarks import EARS, HIPS, NOSE, SHOULDERS, Body
from aratlive.models.motion.reconstruction import Pose
from aratlive.models.trial_setup import TrialSetup
from aratlive.models.vision.batching import Steps, together
from aratlive.models.vision.crops import Crop
from aratlive.models.vision.looks import find_people, in_picture, look_at_body
from aratlive.models.vision.retry import Retry

_QUARTER_TURNS = (0, 2, 1, 3)  # the person detector needs the head up or down
_CROP_SIDE_M = 1.9
_MAX_RAY_GAP_M = 0.12
_MAX_JUMP_M = 0.5
_COMPARED_POINTS = [NOSE, *SHOULDERS, 13, 14, 15, 16]

Found = tuple[Body, Crop]


class BodyTracker:
    """One trial's state. Views can be combined only if they are calibrated; otherwise the best is kept."""

    def __init__(self, setup: TrialSetup) -> None:
        self._setup = setup
        self._wanted_views = min(2, len(setup.cameras)) if setup.calibrated else 1
        self._crops: dict[int, Crop] = {}
        self._retries = {view: Retry() for view in range(len(setup.cameras))}
        self.disagreements = 0  # looks in which two views did not show the same person in the same place

    def step(self, time_s: float, images: Mapping[int, Pixels], pose: Pose | None) -> Steps[dict[int, Body]]:
        tracked = [view for view in self._crops if view in images]
        searched = [
            view
            for view, retry in sorted(self._retries.items(), key=lambda entry: entry[1].due_s)
            if len(tracked) < self._wanted_views and view in images and view not in tracked
            if retry.due_s <= time_s
        ][: None if pose is None else 1]
        results = yield from together(
            [look_at_body(images[view], self._crops[view]) for view in tracked]
            + [self._search(view, images[view], pose) for view in searched]
        )
        looks = zip(tracked + searched, results, strict=True)
        kept = self._choose({view: found for view, found in looks if found is not None})
        for view in tracked + searched:
            if view in kept:
                self._crops[view] = kept[view][1]
                self._retries[view].succeeded()
            else:
                self._crops.pop(view, None)
                self._retries[view].failed(time_s)
        if kept and not self._setup.calibrated:
            self._retries = {view: self._retries[view] for view in kept}
        return {view: body for view, (body, _) in kept.items()}

    def _search(self, view: int, image: Pixels, pose: Pose | None) -> Steps[Found | None]:
        camera, attempt = self._setup.cameras[view], self._retries[view].failures
        if pose is not None and pose.bodies and attempt % 2 and self._setup.calibrated:
            crops = self._projected_crops(view, image, pose, upside_down=attempt % 4 == 3)
        else:
            turns = _QUARTER_TURNS[attempt // 2 % 4] if attempt % 4 else 0
            crops = yield from find_people(image, Crop.whole(camera.size_px, turns))
        if pose is not None:
            # Whoever is found again must be where the patient was, or it is somebody else.
            hips_m = pose.body.position_m[HIPS].mean(axis=0)
            hips_px, limit_px = camera.project(hips_m[None])[0], _MAX_JUMP_M * camera.px_per_m(hips_m)
            crops = [crop for crop in crops if length(crop.centre_px - hips_px) < limit_px]
        if not crops:
            return None
        centre_px = np.array(camera.size_px) / 2
        crop = max(crops, key=lambda crop: crop.side_px - length(crop.centre_px - centre_px))
        first = yield from look_at_body(image, crop)
        # The first crop is rough, and these landmarks become the baseline that movement is measured from.
        return first and (yield from look_at_body(image, first[1]))

    def _projected_crops(self, view: int, image: Pixels, pose: Pose, upside_down: bool) -> list[Crop]:
        """Where the other views say that the patient is, for a view in which the detector fails."""
        camera, points_m = self._setup.cameras[view], pose.body.position_m
        hips_m = points_m[HIPS].mean(axis=0)
        hips_px, head_px = camera.project(np.array([hips_m, points_m[EARS].mean(axis=0)]))
        if not in_picture(camera.project(points_m[SHOULDERS]), image).all():
            return []
        up = unit(head_px - hips_px)
        if abs(camera.rotation[2] @ pose.axes.up) > 0.8:
            up = unit(camera.rotation[:2] @ pose.axes.forward) * (1 if upside_down else -1)
        return [Crop(hips_px, _CROP_SIDE_M * camera.px_per_m(hips_m), up)]

    def _choose(self, found: dict[int, Found]) -> dict[int, Found]:
        """The best view, then those that agree with it."""
        kept: dict[int, Found] = {}
        for view in sorted(found, key=lambda view: -self._quality(found[view][0])):
            body, crop = found[view]
            if len(kept) == self._wanted_views:
                break
            if kept:
                best_view, (best, _) = next(iter(kept.items()))
                # From above or behind, the network can take left for right.
                options = (body, body.with_sides_swapped())
                gaps_m = [self._gap_m(best_view, best, view, option) for option in options]
                if min(gaps_m) > _MAX_RAY_GAP_M:
                    self.disagreements += 1
                    continue
                body = options[gaps_m[1] < gaps_m[0] / 2]
            kept[view] = (body, crop)
        return kept

    def _quality(self, body: Body) -> float:
        needed = [NOSE, *SHOULDERS, *HIPS, *self._setup.arm[:3]]
        return float(body.visibility[needed].mean()) - 0.2 * body.seen_from_above

    def _gap_m(self, view_a: int, body_a: Body, view_b: int, body_b: Body) -> float:
        a, b, points = self._setup.cameras[view_a], self._setup.cameras[view_b], _COMPARED_POINTS
        gaps_m = ray_gaps(
            a.position_m, a.rays(body_a.points_px[points]), b.position_m, b.rays(body_b.points_px[points])
        )
        weights = body_a.visibility[points] * body_b.visibility[points] + 1e-6
        return float(np.average(gaps_m, weights=weights))
