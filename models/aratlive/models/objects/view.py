"""What one view knows of the object: its best guess, and how far that has been borne out."""

from collections.abc import Sequence

import numpy as np

from aratlive.models.arrays import Floats, Picture
from aratlive.models.motion.reconstruction import Pose
from aratlive.models.objects.arm import ArmOutline
from aratlive.models.objects.discovery import Departure, Discovery
from aratlive.models.objects.extent import extent_cells, is_clear_of_its_place, left_outline
from aratlive.models.objects.follower import Follower
from aratlive.models.objects.grip_path import Pace
from aratlive.models.objects.matching import squared_distances
from aratlive.models.objects.scene import Scene
from aratlive.models.trial_setup import TrialSetup

# A small object needs fine cells, and is found close to the fingers.
_SMALL_M = 0.045
_FINE_CELLS_PER_M, _FINE_REACH_M = 420, 0.09
_COARSE_CELLS_PER_M, _COARSE_REACH_M = 260, 0.15
_FOUND_EVIDENCE, _PLAIN_SURPRISE, _FOUND_M = 26.0, 11.0, 0.01
_PROVEN_EVIDENCE, _PROVEN_M = 60.0, 0.05
_ON_ITS_WAY_M, _CARRIED_M, _CARRIED_LOOKS = 0.035, 0.08, 4
_GUESS_LIFETIME_S = 0.4
_SAME_SHARE = 0.4
_IMPLIED_S = 0.2
_OUTLINE_TRIES = 3
_LARGEST_RADIUS_M = 0.2


class ObjectView:
    def __init__(self, setup: TrialSetup, view: int, first_image: Picture, px_per_m: float) -> None:
        self._setup, self._view, self.px_per_m = setup, view, px_per_m
        is_small = setup.item.object_size_m < _SMALL_M
        cells_per_m = _FINE_CELLS_PER_M if is_small else _COARSE_CELLS_PER_M
        self.scene = Scene(first_image, max(1, round(px_per_m / cells_per_m)), px_per_m)
        self.discovery = Discovery(self.scene, setup.item.object_extent_m, _FINE_REACH_M if is_small else _COARSE_REACH_M)
        self._most_radius_m = setup.item.object_extent_m + 0.01 if is_small else _LARGEST_RADIUS_M
        self.follower: Follower | None = None
        self.place_was_empty = False
        self._emptied_s, self._outline_tries = 0.0, 0
        self.extent_px: float | None = None  # the greatest, of the outline that it left behind

    @property
    def is_found(self) -> bool:
        follower = self.follower
        if follower is None:
            return False
        is_plain = follower.evidence > _FOUND_EVIDENCE and follower.best_surprise > _PLAIN_SURPRISE
        return self.place_was_empty or (is_plain and follower.farthest_m > _FOUND_M)

    @property
    def is_proven(self) -> bool:
        """Nothing else is looked for from then on."""
        follower = self.follower
        if follower is None:
            return False
        if self.place_was_empty and follower.farthest_m > _CARRIED_M and follower.sightings > _CARRIED_LOOKS:
            return True
        return self.is_found and follower.evidence > _PROVEN_EVIDENCE and follower.farthest_m > _PROVEN_M

    def shows(self, time_s: float, is_one_of_several: bool) -> bool:
        """A place that is empty just after the hand has left it shows, for a moment, a thing in the hand."""
        follower = self.follower
        if follower is None:
            return False
        is_implied = self.place_was_empty and follower.is_held and time_s - self._emptied_s < _IMPLIED_S
        return follower.is_seen or (is_implied and is_one_of_several and follower.farthest_m < 2 * _FOUND_M)

    def outline(self, pose: Pose) -> ArmOutline:
        return ArmOutline.of(self._setup, self._view, pose, self.scene.cell_px, self.px_per_m)

    def follow(self, time_s: float, image: Picture, arm: ArmOutline, places_m: Sequence[Floats], home_m: Floats) -> None:
        """`places_m` are where to look for it if it is lost."""
        if self.follower is None:
            return
        camera = self._setup.cameras[self._view]
        places_px = camera.project(np.array([home_m, *places_m]))
        places_cells = self.follower.first.centre_cells + (places_px[1:] - places_px[0]) / self.scene.cell_px
        scales = [camera.px_per_m(place_m) / camera.px_per_m(home_m) for place_m in places_m]
        elsewhere = list(zip(places_cells, scales, strict=True)) if self.is_found and places_m else []
        self.follower.step(time_s, image, arm, elsewhere)
        is_on_its_way = self.follower.is_seen and self.follower.farthest_m > _ON_ITS_WAY_M
        if is_on_its_way and not self.is_found and self.follower.first.is_vacated(image, arm):
            self.place_was_empty, self._emptied_s = True, time_s
        if self.is_found and self.extent_px is None and self._outline_tries < _OUTLINE_TRIES:
            self._complete(self.follower, image, arm)
        has_been_left = not self.follower.is_held and self.follower.farthest_m < _FOUND_M
        is_stale = has_been_left or time_s - self.follower.matched_s > _GUESS_LIFETIME_S
        if not self.is_found and (self.follower.at_home or is_stale):
            self.follower = None
        elif self.follower.at_home and self.follower.farthest_m < 2 * _FOUND_M and not self.place_was_empty:
            self.follower = None
        elif self.follower.at_home and self.follower.farthest_m == 0 and time_s - self._emptied_s < _IMPLIED_S:
            self.follower = None  # something had only passed in front of it

    def _complete(self, follower: Follower, image: Picture, arm: ArmOutline) -> None:
        if not is_clear_of_its_place(self.scene, follower, arm):
            return
        self._outline_tries += 1
        outline = left_outline(self.scene, follower, image)
        if outline is not None:
            self.extent_px = extent_cells(outline) * self.scene.cell_px
            follower.take_in(outline)

    def discover(self, time_s: float, image: Picture, arm: ArmOutline, pace: Pace) -> None:
        departure = self.discovery.step(time_s, image, arm, pace)
        if departure is None:
            return
        follower, was_seen = self.follower, departure.surprise > 0
        is_same = follower is not None and _shared(departure, follower) > _SAME_SHARE
        if follower is not None and is_same and not was_seen:
            if not self.place_was_empty:
                self.place_was_empty, self._emptied_s = True, time_s
            if follower.is_seen or len(departure.sides) < 1.3 * len(follower.first.sides):
                return
        elif follower is not None and is_same and follower.is_seen and not follower.at_home:
            return
        elif follower is not None and not self._is_better(departure, follower):
            return
        self.place_was_empty = not was_seen or (is_same and self.place_was_empty)
        self.follower, self._emptied_s = Follower(self.scene, departure, time_s, arm, self._most_radius_m), time_s
        if follower is not None and is_same:
            self.follower.evidence += min(follower.evidence, _FOUND_EVIDENCE)

    def _is_better(self, departure: Departure, follower: Follower) -> bool:
        if follower.is_seen and not follower.at_home:
            if departure.surprise == 0:
                return follower.farthest_m < _FOUND_M
            return departure.surprise > 1.3 * follower.surprise
        if departure.surprise > 0:
            return not self.place_was_empty or departure.surprise > _FOUND_EVIDENCE / 2
        return not self.place_was_empty or len(departure.sides) > len(follower.first.sides)


def _shared(departure: Departure, follower: Follower) -> float:
    """The share of the smaller set of edges that the other has too."""
    near = squared_distances(follower.first.sides.cells, departure.sides.cells) < 5
    return float(max(near.any(axis=0).mean(), near.any(axis=1).mean()))
