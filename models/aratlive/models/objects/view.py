"""What one view knows of the object."""

from collections.abc import Sequence

import numpy as np

from aratlive.models.arrays import Floats, Picture, length
from aratlive.models.motion.reconstruction import Pose
from aratlive.models.objects.arm import ArmOutline
from aratlive.models.objects.discovery import Departure, Discovery
from aratlive.models.objects.follower import Follower
from aratlive.models.objects.scene import Scene
from aratlive.models.trial_setup import TrialSetup

_SMALL_M = 0.045
_CELLS_PER_M, _REACH_M = {True: 420, False: 260}, {True: 0.09, False: 0.15}
_FOUND_EVIDENCE, _PROVEN_EVIDENCE = 30.0, 80.0
_FOUND_M, _PROVEN_M = 0.012, 0.05


class ObjectView:
    def __init__(
        self, setup: TrialSetup, view: int, first_image: Picture, px_per_m: float, start_px: Floats | None
    ) -> None:
        self._setup, self._view, self.px_per_m = setup, view, px_per_m
        is_small = setup.item.object_size_m < _SMALL_M
        self.scene = Scene(first_image, max(1, round(px_per_m / _CELLS_PER_M[is_small])), px_per_m, start_px)
        self.discovery = Discovery(self.scene, setup.item.object_size_m, _REACH_M[is_small])
        self.follower: Follower | None = None
        self._was_emptied = False

    @property
    def is_found(self) -> bool:
        follower = self.follower
        if follower is None:
            return False
        return self._was_emptied or (follower.evidence > _FOUND_EVIDENCE and follower.farthest_m > _FOUND_M)

    @property
    def is_proven(self) -> bool:
        follower = self.follower
        return follower is not None and follower.evidence > _PROVEN_EVIDENCE and follower.farthest_m > _PROVEN_M

    def step(
        self, time_s: float, image: Picture, pose: Pose, places_m: Sequence[Floats], home_m: Floats | None, may_grasp: bool
    ) -> None:
        camera, scene = self._setup.cameras[self._view], self.scene
        self.arm = arm = ArmOutline.of(self._setup, self._view, pose, scene.cell_px, self.px_per_m, may_grasp)
        if self.follower is not None:
            places_cells = scene.to_cells(camera.project(np.array(places_m)))
            scale = 1.0 if home_m is None else camera.px_per_m(places_m[-1]) / camera.px_per_m(home_m)
            self.follower.step(time_s, image, arm, list(places_cells), scale)
            if not self.is_proven and self.follower.at_home and not self.is_found:
                self.follower = None
        if not self.is_proven and (departure := self.discovery.step(time_s, image, arm)):
            self._consider(departure, time_s, arm)

    def _consider(self, departure: Departure, time_s: float, arm: ArmOutline) -> None:
        follower = self.follower
        is_same = follower is not None and _shared(departure, follower) > 0.4
        if is_same and follower is not None and departure.surprise == 0:
            self._was_emptied = True
            return
        if follower is not None:
            if follower.is_seen and not follower.at_home and departure.surprise < 1.3 * follower.surprise:
                return
            if self._was_emptied and not is_same and not follower.at_home and departure.surprise < 16:
                if departure.surprise or len(departure.sides) < 1.5 * len(follower.sides):
                    return
        self.follower = Follower(self.scene, departure, time_s, arm)
        if is_same and follower is not None:
            self.follower.evidence += follower.evidence
        self._was_emptied = departure.surprise == 0 or (is_same and self._was_emptied)


def _shared(departure: Departure, follower: Follower) -> float:
    from aratlive.models.objects.matching import squared_distances
    near = squared_distances(follower.sides.cells, departure.sides.cells) < 5
    return float(max(near.any(axis=0).mean(), near.any(axis=1).mean()))
