"""Finds an object of any shape by its colour: it is what leaves its place with the hand."""

import itertools
import math
from collections.abc import Mapping

import numpy as np

from aratlive.models.arrays import Floats, Picture, length
from aratlive.models.geometry.triangulation import distance_to_ray, ray_gaps, triangulate
from aratlive.models.motion.reconstruction import Pose
from aratlive.models.objects.follower import BlobFollower, Glimpse
from aratlive.models.objects.scene import Blob, Scene
from aratlive.models.objects.sighting import ObjectSighting
from aratlive.models.trial_setup import TrialSetup

_SAME_PLACE_M = 0.02
_SAME_COLOUR_MISFIT = 25.0
_SIZE_TOLERANCE = 1.7
_NEAR_HAND_M = 0.1
_MAX_FOLLOWED = 3


class _Candidate:
    """One thing in the scene, as one or more views show it."""

    def __init__(
        self, setup: TrialSetup, scenes: Mapping[int, Scene], blobs: Mapping[int, Blob], near_m: Floats
    ):
        self._setup, self.blobs, self._scenes = setup, blobs, scenes
        cameras = [setup.cameras[view] for view in blobs]
        self._origins_m = np.array([camera.position_m for camera in cameras])
        self._rays = np.array(
            [setup.cameras[view].rays(blob.centre_px[None]) for view, blob in blobs.items()]
        )
        sigma_m = np.full((len(blobs), 1), 0.01)
        self._home_m = triangulate(self._origins_m, self._rays, sigma_m, near_m[None]).position_m[0]
        self.sizes_m = [
            math.sqrt(blob.area) * scenes[view].stride / setup.cameras[view].px_per_m(self._home_m)
            for view, blob in blobs.items()
        ]
        size_error = abs(math.log(max(self.sizes_m) / setup.item.object_size_m))
        self.confirmed = len(blobs) > 1 and size_error < math.log(_SIZE_TOLERANCE)
        distinctness = max(blob.distinctness for blob in blobs.values())
        self.plausibility = 4 * distinctness + 2 * min(len(blobs), 2) - 1.5 * size_error
        self.nearest_m = math.inf
        self.moved = False
        self._followers: dict[int, BlobFollower] = {}

    def stood_at(self, home_px: Mapping[int, Floats]) -> bool:
        size_m = self._setup.item.object_size_m
        return any(
            length(self.blobs[view].centre_px - home_px[view])
            < size_m * self._setup.cameras[view].px_per_m(self._home_m)
            for view in self.blobs.keys() & home_px.keys()
        )

    def gap_m(self, grip_m: Floats) -> float:
        if len(self.blobs) > 1:
            return length(grip_m - self._home_m)
        return distance_to_ray(grip_m, self._origins_m[0], self._rays[0, 0])

    def look(self, images: Mapping[int, Picture], pose: Pose) -> ObjectSighting:
        self._followers = self._followers or {
            view: BlobFollower(self._scenes[view], blob, max(self.sizes_m))
            for view, blob in self.blobs.items()
        }
        glimpses = {}
        for view, follower in self._followers.items():
            if view in images and (seen := follower.look(images[view], pose)):
                glimpses[view] = seen
        if not any(follower.vacated for follower in self._followers.values()):
            glimpses = {view: seen for view, seen in glimpses.items() if seen.at_home}
        glimpses = self._consistent(glimpses)
        at_home = bool(glimpses) and all(seen.at_home for seen in glimpses.values())
        self.moved |= bool(glimpses) and not at_home and self._far_from_home(glimpses)
        home_px = {view: blob.centre_px for view, blob in self.blobs.items()}
        now_px = {view: seen.centre_px for view, seen in glimpses.items()}
        return ObjectSighting(home_px, now_px, at_home, self.confirmed)

    def _far_from_home(self, glimpses: Mapping[int, Glimpse]) -> bool:
        return any(
            length(seen.centre_px - self.blobs[view].centre_px)
            > max(self.sizes_m) * self._setup.cameras[view].px_per_m(self._home_m)
            for view, seen in glimpses.items()
        )

    def _consistent(self, glimpses: Mapping[int, Glimpse]) -> dict[int, Glimpse]:
        """The clearest glimpse and those that agree with it. Seeing it in place beats seeing it elsewhere."""
        ranked = sorted(
            glimpses, key=lambda view: (not glimpses[view].at_home, -min(glimpses[view].visible_share, 1))
        )
        limit_m = _SAME_PLACE_M + max(self.sizes_m) / 2
        return {
            view: glimpses[view]
            for view in ranked
            if view == ranked[0]
            or _gap_m(self._setup, ranked[0], glimpses[ranked[0]].centre_px, view, glimpses[view].centre_px)
            < limit_m
        }


def _gap_m(setup: TrialSetup, view_a: int, a_px: Floats, view_b: int, b_px: Floats) -> float:
    a, b = setup.cameras[view_a], setup.cameras[view_b]
    return float(ray_gaps(a.position_m, a.rays(a_px[None]), b.position_m, b.rays(b_px[None]))[0])


class ColourTracker:
    """One trial's state. `start` is each view's picture when the trial began, and `pose` the pose then."""

    def __init__(self, setup: TrialSetup, start: Mapping[int, Picture], pose: Pose) -> None:
        self._setup, self._start, self._start_pose = setup, start, pose
        self._candidates: list[_Candidate] | None = None
        self.has_moved = False

    def step(
        self, images: Mapping[int, Picture], pose: Pose, known_home_px: Mapping[int, Floats] | None
    ) -> ObjectSighting | None:
        if self._candidates is None:
            self._candidates = self._survey(self._start, self._start_pose)
        if known_home_px and not self.has_moved:
            self._candidates = [c for c in self._candidates if c.stood_at(known_home_px)]
        if not self._candidates:
            return None
        gaps_m = {candidate: candidate.gap_m(pose.grip_m) for candidate in self._candidates}
        for candidate, gap_m in gaps_m.items():
            if pose.arm_seen:
                candidate.nearest_m = min(candidate.nearest_m, gap_m)
        ranked = sorted(self._candidates, key=lambda c: min(c.nearest_m, 0.3) / 0.05 - c.plausibility)
        near = [
            c for c in ranked[1:] if gaps_m[c] < _NEAR_HAND_M + max(c.sizes_m) and self._rivals(c, ranked[0])
        ]
        sightings = {
            candidate: candidate.look(images, pose) for candidate in [ranked[0], *near][:_MAX_FOLLOWED]
        }
        chosen = next((candidate for candidate in sightings if candidate.moved), ranked[0])
        if chosen.moved:
            self._candidates, self.has_moved = [chosen], True
        return sightings[chosen]

    @staticmethod
    def _rivals(candidate: _Candidate, favourite: _Candidate) -> bool:
        return candidate.plausibility > favourite.plausibility - 2

    def _survey(self, images: Mapping[int, Picture], pose: Pose) -> list[_Candidate]:
        setup = self._setup
        scenes = {view: Scene(setup, view, image, pose) for view, image in images.items()}
        blobs = [(view, blob) for view, scene in scenes.items() for blob in scene.blobs]
        pairs = [
            _Candidate(setup, scenes, dict(pair), pose.palm_m)
            for pair in itertools.combinations(blobs, 2)
            if self._same_thing(*pair)
        ]
        pairs = [pair for pair in pairs if max(pair.sizes_m) < 2.5 * min(pair.sizes_m)]
        candidates = []
        for pair in sorted(pairs, key=lambda pair: -pair.plausibility):
            members = dict(pair.blobs)
            if all(member in blobs for member in members.items()):
                for view, blob in blobs:
                    if view not in members and all(
                        self._same_thing((view, blob), m) for m in members.items()
                    ):
                        members[view] = blob
                blobs = [entry for entry in blobs if entry not in members.items()]
                candidates.append(_Candidate(setup, scenes, members, pose.palm_m))
        return candidates + [_Candidate(setup, scenes, dict([entry]), pose.palm_m) for entry in blobs]

    def _same_thing(self, first: tuple[int, Blob], second: tuple[int, Blob]) -> bool:
        (view_a, a), (view_b, b) = first, second
        return (
            view_a != view_b
            and float(a.surface.misfit(b.surface.centre)) < _SAME_COLOUR_MISFIT
            and _gap_m(self._setup, view_a, a.centre_px, view_b, b.centre_px) < _SAME_PLACE_M
        )
