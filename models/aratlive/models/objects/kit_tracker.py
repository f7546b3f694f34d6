"""Finds and follows the test kit's object with our object network, in every view at once."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from aratlive.models.arrays import Floats, Picture, length
from aratlive.models.geometry.triangulation import Sight, meeting_point
from aratlive.models.landmarks import SHOULDERS
from aratlive.models.motion.reconstruction import Pose
from aratlive.models.objects.sighting import ObjectSighting
from aratlive.models.objects.spotter import Spot, crop_side_m, cut, decode_spots, whole_pixel_crop
from aratlive.models.runtime.bundle import Bundle
from aratlive.models.trial_setup import TrialSetup
from aratlive.models.vision.looks import in_picture

# Where the kit is laid out, from the shoulders' midpoint: forward and outward.
_SURVEY_M = list(itertools.product((0.22, 0.35, 0.48), (-0.05, 0.07, 0.19)))
_SURE_ALONE = 0.5  # the confidence that one view needs without another to agree with it
# These are plain to see if they are the kit's. Less than this, and it is a hand or some other thing.
LARGE_OBJECTS, _SURE_OF_LARGE = ("block", "ball", "glass"), 0.7
_CHECK_FRAMES, _SURELY_AWAY_FRAMES = 4, 8
_OUT_OF_REACH_M = 0.06  # an object at rest this far from the hand is looked at only now and then
_TWIN_RADIUS_M = 0.04

Spots = Mapping[int, list[Spot]]


@dataclass(frozen=True)
class _Fix:
    position_m: Floats
    points_px: Mapping[int, Floats]
    confidence: float  # summed over the views


class KitTracker:
    """One trial's state. `start` is each view's picture when the trial began."""

    def __init__(self, setup: TrialSetup, bundle: Bundle, start: Mapping[int, Picture], pose: Pose) -> None:
        self._setup, self._bundle, self._start = setup, bundle, start
        size_m = setup.item.object_size_m
        self._agreement_m, self._moved_m = 0.008 + 0.15 * size_m, 0.007 + 0.08 * size_m
        self._home: _Fix | None = None
        self._twin_m: Floats | None = None  # the glass that is poured into
        self._frame = self._frames_away = 0
        self._still: ObjectSighting | None = None
        forward, outward, up = pose.axes.rows
        shoulders_m = pose.body.position_m[SHOULDERS].mean(axis=0)
        table_m = shoulders_m + up * ((pose.palm_m - shoulders_m) @ up + size_m / 2 - 0.02)
        self._last_m, self._from_grip_m = table_m, np.zeros(3)
        self._settle([table_m + ahead * forward + out * outward for ahead, out in _SURVEY_M], pose)

    def step(self, images: Mapping[int, Picture], pose: Pose) -> ObjectSighting | None:
        self._frame += 1
        checking = self._frame % _CHECK_FRAMES == 0
        if self._home is None and checking:
            self._settle([pose.grip_m], pose)
        if (home := self._home) is None:
            return None
        alone = length(self._last_m - pose.grip_m) > self._setup.item.object_size_m + _OUT_OF_REACH_M
        if alone and self._still and not checking:
            return self._still
        fix = self._follow(images, pose, home)
        at_home = fix is not None and self._is_home(fix, home)
        if fix is not None and length(fix.position_m - home.position_m) > 4 * self._moved_m:
            self._frames_away += len(fix.points_px) > 1
            # At first, seeing it in its place outweighs a weaker sight of something like it in the hand.
            if checking and self._frames_away < _SURELY_AWAY_FRAMES:
                rival = self._best(self._look(images, [home.position_m]), home.position_m)
                if rival and self._is_home(rival, home) and rival.confidence > fix.confidence:
                    fix, at_home = rival, True
        sighting = ObjectSighting(
            home.points_px, fix.points_px if fix else {}, at_home, len(home.points_px) > 1
        )
        self._still = sighting if fix and length(fix.position_m - self._last_m) < self._moved_m else None
        if fix is not None:
            self._frames_away *= not at_home
            self._last_m = home.position_m if at_home else fix.position_m
            if self._twin_m is None or not self._frames_away:
                self._from_grip_m = self._last_m - pose.grip_m
        return sighting

    def _settle(self, places_m: Sequence[Floats], pose: Pose) -> None:
        """Looks for the object in the first pictures. Of two glasses, the tested side's is lifted."""
        fixes = sorted(
            self._fixes(self._look(self._start, places_m), np.mean(places_m, axis=0)),
            key=lambda fix: length(fix.position_m - pose.palm_m) - fix.confidence,
        )
        # Something that another view should have seen too, and did not, is trusted only at the hand.
        if len(self._start) > 1 and len(places_m) > 1:
            fixes = [fix for fix in fixes if len(fix.points_px) > 1]
        fixes = [fix for fix in fixes if abs((fix.position_m - self._last_m) @ pose.axes.up) < 0.2]
        if self._setup.item.object_kind in LARGE_OBJECTS:
            fixes = [fix for fix in fixes if fix.confidence > _SURE_OF_LARGE * len(fix.points_px)]
        if not fixes:
            return
        self._home = fixes[0]
        if self._setup.item.object_kind == "glass":
            twin = next(
                (f for f in fixes if length(f.position_m - fixes[0].position_m) > 2 * _TWIN_RADIUS_M), None
            )
            if twin and abs((twin.position_m - fixes[0].position_m) @ pose.axes.forward) < 0.06:
                twin, self._home = sorted(
                    [twin, fixes[0]], key=lambda fix: float(fix.position_m @ pose.axes.rows[1])
                )
                self._twin_m = twin.position_m
        self._last_m, self._from_grip_m = self._home.position_m, self._home.position_m - pose.grip_m

    def _follow(self, images: Mapping[int, Picture], pose: Pose, home: _Fix) -> _Fix | None:
        """Where it was, then in the hand, then wherever it could have fallen or been put back."""
        item, up = self._setup.item, pose.axes.up
        in_reach = length(self._from_grip_m) < item.object_size_m + 0.05
        in_hand_m = pose.grip_m + self._from_grip_m * in_reach
        below_m = in_hand_m if self._frame % 2 else self._last_m
        below_m = below_m - up * ((below_m - home.position_m) @ up)
        looked_m: list[Floats] = []
        places_m = [self._last_m, in_hand_m, below_m if self._frames_away else home.position_m]
        if (
            self._twin_m is not None and self._frames_away
        ):  # or the track would stay behind at the other glass
            places_m = [in_hand_m, pose.grip_m, pose.palm_m, home.position_m]
        for place_m in places_m:
            if all(length(place_m - other_m) > crop_side_m(item) / 4 for other_m in looked_m):
                looked_m.append(place_m)
                if fix := self._best(self._look(images, [place_m]), place_m):
                    return fix
        return None

    def _is_home(self, fix: _Fix, home: _Fix) -> bool:
        offsets_m = []
        for view, point_px in fix.points_px.items():
            camera = self._setup.cameras[view]
            home_px = home.points_px.get(view, camera.project(home.position_m[None])[0])
            offsets_m.append(length(point_px - home_px) / camera.px_per_m(home.position_m))
        return float(np.median(offsets_m)) < self._moved_m

    def _look(self, images: Mapping[int, Picture], places_m: Sequence[Floats]) -> Spots:
        spots: dict[int, list[Spot]] = {}
        for view in sorted(images.keys() & self._start.keys()):
            camera, found = self._setup.cameras[view], []
            for place_m in places_m:
                centre_px = camera.project(place_m[None])
                if in_picture(centre_px, images[view])[0]:
                    crop = whole_pixel_crop(
                        centre_px[0], crop_side_m(self._setup.item) * camera.px_per_m(place_m)
                    )
                    pair = np.concatenate([cut(images[view], crop), cut(self._start[view], crop)], axis=-1)
                    found += decode_spots(
                        self._setup.item, self._bundle.run("spotter", {"crops": pair}), crop
                    )
            same_px = 2 * self._agreement_m * camera.px_per_m(places_m[0])
            spots[view] = []
            for spot in sorted(found, key=lambda spot: -spot.confidence):
                if all(length(spot.centre_px - kept.centre_px) > same_px for kept in spots[view]):
                    spots[view].append(spot)
        return spots

    def _best(self, spots: Spots, expected_m: Floats) -> _Fix | None:
        fixes = list(self._fixes(spots, expected_m))
        if (twin_m := self._twin_m) is not None:
            # Views of the two glasses are easily crossed, so a glass must be close to where it is expected.
            fixes = [
                fix
                for fix in fixes
                if len(fix.points_px) > 1 and length(fix.position_m - twin_m) > _TWIN_RADIUS_M
                if length(fix.position_m - expected_m) < 1.5 * _TWIN_RADIUS_M
            ]
        return max(
            fixes, key=lambda fix: fix.confidence - 4 * length(fix.position_m - expected_m), default=None
        )

    def _fixes(self, spots: Spots, expected_m: Floats) -> Iterator[_Fix]:
        """Every way of taking at most one spot from each view such that their rays meet."""
        choices = []
        for view, found in list(spots.items())[:4]:
            camera = self._setup.cameras[view]
            sights = [Sight(camera.position_m, camera.rays(spot.centre_px[None])[0]) for spot in found[:3]]
            choices.append([None, *((view, spot, sight) for spot, sight in zip(found, sights, strict=False))])
        for choice in itertools.product(*choices):
            chosen = [entry for entry in choice if entry is not None]
            confidence = math.fsum(spot.confidence for _, spot, _ in chosen)
            if confidence >= _SURE_ALONE:
                position_m, miss_m = meeting_point([sight for _, _, sight in chosen], expected_m)
                if miss_m < self._agreement_m:
                    yield _Fix(position_m, {view: spot.centre_px for view, spot, _ in chosen}, confidence)
