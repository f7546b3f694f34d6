"""Locks on to the patient's body, in up to three views, and keeps bystanders from taking the track."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from aratlive.models.arrays import Floats, Picture, length, lengths, unit
from aratlive.models.geometry.triangulation import Ray, distance_to_ray, meeting_point, ray_gaps
from aratlive.models.perception.crops import IMAGE_UP, Crop
from aratlive.models.perception.landmarks import (
    HIPS,
    MID_EARS,
    MID_HIPS,
    MID_SHOULDERS,
    NOSE,
    SHOULDERS,
    Body,
)
from aratlive.models.perception.looks import find_people, in_picture, look_at_body
from aratlive.models.perception.pose import Pose
from aratlive.models.perception.posture import looks_standing
from aratlive.models.perception.retry import Retry
from aratlive.models.perception.trial_setup import TrialSetup
from aratlive.models.steps import Steps, together

_QUARTER_TURNS = (0, 1, 0, 3, 0, 2)  # the person detector needs the head up or down
_MAX_VIEWS, _MAX_PEOPLE = 3, 3
_CROP_SIDE_M = 1.9
# In a roomy side view, the network prefers somebody who stands behind the chair. These cut off their head.
_SEATED_CROP_SIDES_M = (1.4, 1.6)
_MAX_RAY_GAP_M, _SAME_PERSON_M = 0.12, 0.1
_MAX_JUMP_M = 0.3  # of the shoulders between two looks; further than this, it is somebody else
_MAX_RESIZE = 1.5
_FOLLOWED_MERIT = 0.5  # it takes two views that agree to move the track to somebody else
_FACE_ABOVE_HIPS, _ENLARGEMENT = 0.3, 2.0  # of a crop's side
_WAIT_WITH_TWO_VIEWS_S = 1.5
_COMPARED_POINTS = [NOSE, *SHOULDERS, 13, 14, 15, 16]

Found = tuple[Body, Crop]


@dataclass(frozen=True, eq=False)
class _Candidate:
    view: int
    body: Body
    crop: Crop
    merit: float


def _distinct(people: list[Found]) -> list[Found]:
    """Two crops often hold the same person, who needs only one second look."""
    kept: list[Found] = []
    for body, crop in people:
        gaps_px = [lengths(body.points_px - other.points_px)[_COMPARED_POINTS].max() for other, _ in kept]
        if all(gap_px > _SAME_PERSON_M * body.px_per_m for gap_px in gaps_px):
            kept.append((body, crop))
    return kept


def _enlarged(crop: Crop) -> Crop:
    """The detector sizes a person by their face, and takes a masked one for a much smaller person's."""
    face_px = crop.centre_px + _FACE_ABOVE_HIPS * crop.side_px * crop.up
    side_px = _ENLARGEMENT * crop.side_px
    return Crop(face_px - _FACE_ABOVE_HIPS * side_px * IMAGE_UP, side_px, IMAGE_UP)


class BodyTracker:
    """One trial's state. Views can be combined only if they are calibrated; otherwise the best is kept."""

    def __init__(self, setup: TrialSetup) -> None:
        self._setup = setup
        self._wanted_views = min(_MAX_VIEWS, len(setup.cameras)) if setup.calibrated else 1
        self._crops: dict[int, Crop] = {}
        self._focus_m: Floats | None = None  # where the cameras are aimed, which is at the patient
        if self._wanted_views > 1:
            axes = [Ray(camera.position_m, camera.rotation[2]) for camera in setup.cameras]
            self._focus_m, _ = meeting_point(axes, setup.cameras[0].to_world(np.array([0, 0, 1.5])))
        self._retries = {view: Retry() for view in range(len(setup.cameras))}
        self.disagreements = 0  # looks in which no two views showed the same person in the same place

    @property
    def view_count(self) -> int:
        return len(self._crops)

    def step(self, time_s: float, images: Mapping[int, Picture], pose: Pose | None) -> Steps[dict[int, Body]]:
        if pose is not None and not pose.body_is_placed:
            pose = None
        tracked = [view for view in self._crops if view in images]
        searched = [
            view
            for view, retry in sorted(self._retries.items(), key=lambda entry: entry[1].due_s)
            if len(self._crops) < self._wanted_views and view in images and view not in tracked
            if retry.due_s <= time_s
        ][: None if pose is None else 1]
        results = yield from together(
            [self._follow(view, images[view], pose) for view in tracked]
            + [self._search(view, images[view], pose) for view in searched]
        )
        kept = self._choose(dict(zip(tracked + searched, results, strict=True)))
        for view in tracked + searched:
            if view in kept:
                self._crops[view] = kept[view][1]
                self._retries[view].succeeded()
            else:
                self._crops.pop(view, None)
                self._retries[view].failed(time_s, _WAIT_WITH_TWO_VIEWS_S if len(kept) > 1 else 0.3)
        if kept and not self._setup.calibrated:
            self._retries = {view: self._retries[view] for view in kept}
        return {view: body for view, (body, _) in kept.items()}

    def forget(self, view: int, time_s: float) -> None:
        """The body that was last found there was wrongly drawn."""
        del self._crops[view]
        self._retries[view].failed(time_s)

    def _follow(self, view: int, image: Picture, pose: Pose | None) -> Steps[list[Found]]:
        found = yield from look_at_body(image, self._crops[view])
        return [found] if found and self._in_place(view, found[0], pose) else []

    def _search(self, view: int, image: Picture, pose: Pose | None) -> Steps[list[Found]]:
        camera, attempt = self._setup.cameras[view], self._retries[view].failures
        if pose is not None and pose.bodies and self._setup.calibrated and attempt % 3:
            crops = self._projected_crops(view, image, pose, second_try=attempt % 3 == 2)
        elif pose is not None:
            upright = camera.rotation[:2] @ (pose.axes.up - 0.5 * pose.axes.forward)
            whole = Crop.whole(camera.size_px)
            crops = yield from find_people(image, Crop(whole.centre_px, whole.side_px, unit(upright)))
        else:
            crops = yield from find_people(
                image, Crop.whole(camera.size_px, _QUARTER_TURNS[attempt % len(_QUARTER_TURNS)])
            )
        if crops and attempt % 2 and not self._setup.calibrated:
            crops = [_enlarged(crops[0]), *crops]
        if pose is None and self._focus_m is not None:
            # The detector needs a face, and may find only a bystander's.
            centre_px = camera.project(self._focus_m[None])[0]
            crops = [
                *crops[: _MAX_PEOPLE - 1],
                Crop(centre_px, _CROP_SIDE_M * camera.px_per_m(self._focus_m), IMAGE_UP),
            ]
        # The first crop is rough, and these landmarks become the baseline that movement is measured from.
        for _ in range(2):
            looks = yield from together([look_at_body(image, crop) for crop in crops[:_MAX_PEOPLE]])
            people = _distinct([found for found in looks if found and self._in_place(view, found[0], pose)])
            crops = [crop for _, crop in people]
        return people

    def _in_place(self, view: int, body: Body, pose: Pose | None) -> bool:
        if pose is None:
            # Turned the wrong way, the network still draws a person, but a poor one.
            upright = body.trunk_direction[1] < -0.5 or body.seen_from_above
            return bool(upright or body.visibility[[NOSE, *SHOULDERS, *HIPS]].min() > 0.9)
        camera, shoulders_m = self._setup.cameras[view], (MID_SHOULDERS @ pose.body.position_m)
        jump_px = length((MID_SHOULDERS @ body.points_px) - camera.project(shoulders_m[None])[0])
        resize = body.px_per_m / camera.px_per_m(shoulders_m)
        if not self._setup.calibrated and not 1 / _MAX_RESIZE < resize < _MAX_RESIZE:
            return False
        depth_known = pose.body.fixed[SHOULDERS].all() or view in pose.bodies or not self._setup.calibrated
        return jump_px < _MAX_JUMP_M * (1 if depth_known else 2) * camera.px_per_m(shoulders_m)

    def _projected_crops(self, view: int, image: Picture, pose: Pose, second_try: bool) -> list[Crop]:
        """Where the other views say that the patient is, for a view in which the detector fails."""
        camera, points_m = self._setup.cameras[view], pose.body.position_m
        hips_m = MID_HIPS @ points_m
        hips_px, head_px = camera.project(np.array([hips_m, (MID_EARS @ points_m)]))
        if not in_picture(camera.project(points_m[SHOULDERS]), image).all():
            return []
        up, side_m = unit(head_px - hips_px), _SEATED_CROP_SIDES_M[second_try]
        if abs(camera.rotation[2] @ pose.axes.up) > 0.8:
            up = unit(camera.rotation[:2] @ pose.axes.forward) * (1 if second_try else -1)
            side_m = _CROP_SIDE_M
        return [Crop(hips_px, side_m * camera.px_per_m(hips_m), up)]

    def _choose(self, people: Mapping[int, list[Found]]) -> dict[int, Found]:
        """The person who is most like a patient, summed over the views that agree on them."""
        candidates = [
            _Candidate(view, body, crop, self._merit(view, body))
            for view, found in people.items()
            for body, crop in found
        ]
        groups = []
        for candidate in candidates:
            groups.append(self._group(candidate, candidates))
            if set(groups[-1]) == set(candidates):
                break  # as a rule there is one person, on whom all the views agree
        if not groups:
            return {}
        best = max(groups, key=self._claim)
        self.disagreements += len(best) < min(self._wanted_views, sum(map(bool, people.values())), 2)
        return {member.view: (member.body, member.crop) for member in best}

    def _claim(self, group: Sequence[_Candidate]) -> float:
        followed = any(member.view in self._crops for member in group)
        return sum(member.merit for member in group) + _FOLLOWED_MERIT * followed

    def _group(self, person: _Candidate, candidates: Sequence[_Candidate]) -> list[_Candidate]:
        """That person in each view that shows them, the best first."""
        members = {person.view: person}
        for other in candidates if self._wanted_views > 1 else ():
            if other.view in members:
                continue
            # From above or behind, the network can take left for right.
            swapped = other.body.with_sides_swapped()
            gap_m, swapped_gap_m = (
                self._gap_m(person.view, person.body, other.view, body) for body in (other.body, swapped)
            )
            if min(gap_m, swapped_gap_m) >= _MAX_RAY_GAP_M:
                continue
            if swapped_gap_m >= gap_m / 2:
                members[other.view] = other
            elif other.merit < person.merit:
                members[other.view] = _Candidate(
                    other.view, swapped, other.crop, self._merit(other.view, swapped)
                )
        return sorted(members.values(), key=lambda member: -member.merit)[: self._wanted_views]

    def _merit(self, view: int, body: Body) -> float:
        """A patient is seated, large and central, and a good view has their tested arm on its near side."""
        camera = self._setup.cameras[view]
        size_px, astray_m = np.array(camera.size_px), 0.0
        if self._focus_m is not None:
            sight = camera.rays(body.points_px[[*SHOULDERS, *HIPS]].mean(axis=0, keepdims=True))[0]
            astray_m = min(distance_to_ray(self._focus_m, camera.position_m, sight), 1.0)
        needed = [NOSE, *SHOULDERS, *HIPS, *self._setup.arm[:3]]
        off_centre = length((MID_SHOULDERS @ body.points_px) / size_px - 0.5)
        near_side_m = (
            body.shape_m[self._setup.other_arm.shoulder, 2] - body.shape_m[self._setup.arm.shoulder, 2]
        )
        return float(
            1
            + body.visibility[needed].mean()
            + 0.3 * near_side_m
            + 0.3 * min(body.px_per_m / size_px.max(), 0.6)
            - 0.5 * off_centre
            - 0.7 * astray_m
            - 0.3 * body.seen_from_above
            - 0.3 * looks_standing(body)
        )

    def _gap_m(self, view_a: int, body_a: Body, view_b: int, body_b: Body) -> float:
        a, b, points = self._setup.cameras[view_a], self._setup.cameras[view_b], _COMPARED_POINTS
        gaps_m = ray_gaps(
            a.position_m, a.rays(body_a.points_px[points]), b.position_m, b.rays(body_b.points_px[points])
        )
        weights = body_a.visibility[points] * body_b.visibility[points] + 1e-6
        return float(np.average(gaps_m, weights=weights))
