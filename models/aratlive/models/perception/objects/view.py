"""What one view knows of the object: its best guess, and how far that has been borne out."""

from collections.abc import Sequence

import numpy as np

from aratlive.models.arrays import Floats, Picture, lengths
from aratlive.models.geometry.triangulation import Ray
from aratlive.models.perception.objects.arm import ArmOutline
from aratlive.models.perception.objects.discovery import Departure, Discovery
from aratlive.models.perception.objects.extent import extent_cells, is_clear_of_its_place, left_outline
from aratlive.models.perception.objects.follower import Follower
from aratlive.models.perception.objects.grip_path import Pace
from aratlive.models.perception.objects.matching import squared_distances
from aratlive.models.perception.objects.places import Place, Places
from aratlive.models.perception.objects.scene import Scene
from aratlive.models.perception.pose import Pose
from aratlive.models.perception.trial_setup import TrialSetup

# A small object needs fine cells, and is found close to the fingers. A larger one may be any size.
SMALL_M, _IN_FINGERS_M = 0.045, 0.035
_FINE_CELLS_PER_M, _FINE_REACH_M = 420, 0.09
_COARSE_CELLS_PER_M, _COARSE_REACH_M, _LARGEST_RADIUS_M = 260, 0.15, 0.2
# Evidence is the surprise of a thing's matches, summed over the looks.
_FOUND_EVIDENCE, _PLAIN_SURPRISE, _FOUND_M = 26.0, 11.0, 0.01
_STEADY_EVIDENCE = 40.0
_PROVEN_EVIDENCE, _PROVEN_M = 60.0, 0.05
_ON_ITS_WAY_M, _CARRIED_M, _CARRIED_LOOKS = 0.035, 0.08, 4
_GUESS_LIFETIME_S, _IMPLIED_S = 0.4, 0.2
_RISEN_M, _RISING_S = 0.05, 0.4
_SAME_SHARE, _BETTER_RATIO = 0.4, 1.3
_OUTLINE_TRIES = 3
_RESCALES = (0.85, 2.0)  # cells that are too coarse lose a small thing, and fine ones only cost time


class ObjectView:
    """A guess is *found* once it is worth reporting, and *proven* once it is beyond doubt."""

    def __init__(self, setup: TrialSetup, view: int, first_image: Picture, px_per_m: float) -> None:
        self._setup, self._view, self._camera = setup, view, setup.cameras[view]
        self._first_px_per_m = px_per_m
        extent_m = setup.item.object_extent_m
        if setup.item.object_size_m < SMALL_M:
            cells_per_m, reach_m, self._most_radius_m = _FINE_CELLS_PER_M, _FINE_REACH_M, extent_m + 0.01
        else:
            cells_per_m, reach_m, self._most_radius_m = (
                _COARSE_CELLS_PER_M,
                _COARSE_REACH_M,
                _LARGEST_RADIUS_M,
            )
        self.scene = Scene(first_image, max(1, round(px_per_m / cells_per_m)), px_per_m)
        self.places = Places(self.scene, extent_m)
        self._discovery = Discovery(self.scene, self.places, reach_m)
        self.follower: Follower | None = None
        self._displaced: Follower | None = None  # one whose place was empty, in case the newer guess fails
        self.place_was_empty = False
        self._emptied_s = 0.0
        self._departed_sides = 0  # how many the follower began with, before it dropped any
        self._hand_is_seen = False
        self.extent_px: float | None = None  # the greatest, of the outline that it left behind
        self._outline_tries = 0

    @property
    def px_per_m(self) -> float:
        return self.scene.cells_per_m * self.scene.cell_px

    def rescale(self, px_per_m: float) -> bool:
        """False if its cells are too fine or too coarse for that scale."""
        if not _RESCALES[0] < px_per_m / self._first_px_per_m < _RESCALES[1]:
            return False
        self.scene.cells_per_m = px_per_m / self.scene.cell_px
        return True

    @property
    def is_found(self) -> bool:
        follower = self.follower
        if follower is None:
            return False
        is_plain = follower.evidence > _FOUND_EVIDENCE and follower.best_surprise > _PLAIN_SURPRISE
        # A small thing has too few edges for any one match to be plain, but can be followed a long way.
        has_kept_up = follower.evidence > _STEADY_EVIDENCE and follower.farthest_m > _ON_ITS_WAY_M
        return self.place_was_empty or has_kept_up or (is_plain and follower.farthest_m > _FOUND_M)

    @property
    def is_proven(self) -> bool:
        follower = self.follower
        if follower is None or not self.is_found:
            return False
        if self.place_was_empty and follower.farthest_m > _CARRIED_M and follower.detections > _CARRIED_LOOKS:
            return True
        is_lifted_away = follower.farthest_m > 2 * _FOUND_M and follower.greatest_shift_m > _PROVEN_M
        if is_lifted_away and follower.evidence > 2 * _PROVEN_EVIDENCE:
            return True  # found late in a short lift, and then held for long
        return follower.evidence > _PROVEN_EVIDENCE and follower.farthest_m > _PROVEN_M

    def shows(self, time_s: float, is_one_of_several: bool) -> bool:
        """A place that is empty just after the hand has left it shows, for a moment, a thing in the hand.

        In a lone view the thing could be lying behind the arm, unless it is large and the hand has risen.
        """
        follower = self.follower
        if follower is None:
            return False
        if follower.is_seen or not (self.place_was_empty and follower.is_held):
            return follower.is_seen
        empty_s = time_s - self._emptied_s
        if is_one_of_several:
            return empty_s < _IMPLIED_S and follower.farthest_m < 2 * _FOUND_M
        across_m, down_m = follower.shift_cells / self.scene.cells_per_m
        has_risen = self._hand_is_seen and -down_m > max(_RISEN_M, abs(across_m))
        return has_risen and empty_s < _RISING_S and self._setup.item.object_size_m >= SMALL_M

    def forget(self) -> None:
        self.follower = self._displaced = self.extent_px = None
        self.place_was_empty = self.places.is_narrowed = False

    def project(self, point_m: Floats) -> Floats:
        return np.asarray(self._camera.project(point_m[None])[0])

    def sight(self, point_px: Floats) -> Ray:
        return Ray(self._camera.position_m, self._camera.rays(point_px[None])[0])

    def place_at(self, point_m: Floats) -> Place:
        return self.places.at(self.project(point_m))

    def outline(self, pose: Pose) -> ArmOutline:
        return ArmOutline.of(self._setup, self._view, pose, self.scene.cell_px, self.px_per_m)

    def follow(
        self, time_s: float, image: Picture, arm: ArmOutline, home_m: Floats, places_m: Sequence[Floats]
    ) -> None:
        """`places_m` are where to look for it if it is lost."""
        self._hand_is_seen = arm.is_seen
        follower, camera = self.follower, self._camera
        if follower is None:
            return
        elsewhere = []
        for place_m in places_m if self.is_found else ():
            shift_cells = (self.project(place_m) - self.project(home_m)) / self.scene.cell_px
            scale = camera.px_per_m(place_m) / camera.px_per_m(home_m)
            elsewhere.append((follower.first.centre_cells + shift_cells, scale))
        follower.step(time_s, image, arm, elsewhere)
        is_on_its_way = follower.is_seen and follower.farthest_m > _ON_ITS_WAY_M
        if is_on_its_way and not self.is_found and follower.first.is_vacated(image, arm):
            self.place_was_empty, self._emptied_s = True, time_s
        if self.is_found and self.extent_px is None and self._outline_tries < _OUTLINE_TRIES:
            self._complete(follower, image, arm)
        if self._was_mistaken(follower, time_s):
            self.follower, self._displaced = self._displaced, None
            self.place_was_empty = self.follower is not None

    def _complete(self, follower: Follower, image: Picture, arm: ArmOutline) -> None:
        if not is_clear_of_its_place(self.scene, follower, arm):
            return
        self._outline_tries += 1
        outline = left_outline(self.scene, follower, image)
        if outline is not None:
            self.extent_px = extent_cells(outline) * self.scene.cell_px
            follower.take_in(outline)

    def _was_mistaken(self, follower: Follower, time_s: float) -> bool:
        if not self.is_found:
            has_been_left = not follower.is_held and follower.farthest_m < _FOUND_M
            return follower.at_home or has_been_left or time_s - follower.matched_s > _GUESS_LIFETIME_S
        if not follower.at_home:
            return False
        if self.place_was_empty:  # something had only passed in front of it
            return follower.farthest_m == 0 and time_s - self._emptied_s < _IMPLIED_S
        return follower.farthest_m < 2 * _FOUND_M

    def discover(self, time_s: float, image: Picture, arm: ArmOutline, pace: Pace) -> None:
        departure = self._discovery.step(time_s, image, arm, pace)
        if departure is None:
            return
        if departure.was_seen and self._is_out_of_grasp(departure, arm):
            return
        before = self.follower
        is_same = before is not None and _shared(departure, before) > _SAME_SHARE
        if is_same and not departure.was_seen and not self.place_was_empty:
            self.place_was_empty, self._emptied_s = True, time_s
        if before is not None and not self._is_better(departure, before, is_same):
            return
        if before is not None and self.place_was_empty:
            self._displaced = before if departure.was_seen and not is_same else None
        else:
            self._emptied_s = time_s
        self.place_was_empty = not departure.was_seen or (is_same and self.place_was_empty)
        self.follower = Follower(self.scene, departure, time_s, arm, self._most_radius_m)
        self._departed_sides = len(departure.sides)
        if before is not None and is_same:
            self.follower.evidence += min(before.evidence, _FOUND_EVIDENCE)

    def _is_out_of_grasp(self, departure: Departure, arm: ArmOutline) -> bool:
        """A small thing is held in the fingertips. The wrist can match the other hand's first place."""
        item = self._setup.item
        if item.object_size_m >= SMALL_M:
            return False
        now_cells = departure.sides.cells + departure.shift_cells
        from_grip_m = np.median(lengths(now_cells - arm.grip_cells)) / self.scene.cells_per_m
        return bool(from_grip_m > item.object_extent_m / 2 + _IN_FINGERS_M)

    def _is_better(self, departure: Departure, follower: Follower, is_same: bool) -> bool:
        if is_same and not departure.was_seen:
            return not follower.is_seen and len(departure.sides) >= _BETTER_RATIO * self._departed_sides
        if follower.is_seen and not follower.at_home:
            if departure.was_seen:
                return not is_same and departure.surprise > _BETTER_RATIO * follower.surprise
            return follower.farthest_m < _FOUND_M
        if not self.place_was_empty:
            return True
        if departure.was_seen:
            return departure.surprise > _FOUND_EVIDENCE / 2
        return len(departure.sides) > self._departed_sides


def _shared(departure: Departure, follower: Follower) -> float:
    """The share of the smaller set of edges that the other has too."""
    near = squared_distances(follower.first.sides.cells, departure.sides.cells) < 5
    return float(max(near.any(axis=0).mean(), near.any(axis=1).mean()))
