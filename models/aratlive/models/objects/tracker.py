"""The object stage. The network knows the test kit; colour follows anything else that is large enough."""

import math
from collections.abc import Mapping

from aratlive.models.arrays import Pixels
from aratlive.models.motion.reconstruction import Pose
from aratlive.models.objects.colour_tracker import ColourTracker
from aratlive.models.objects.kit_tracker import KitTracker
from aratlive.models.objects.sighting import ObjectSighting
from aratlive.models.runtime.bundle import Bundle
from aratlive.models.trial_setup import TrialSetup

_SETTLE_S = 0.25  # how long to wait for the hand before the scene is recorded without it
_BLIND_S = 0.2
_COLOUR_KINDS = ("block", "ball", "glass")


class ObjectTracker:
    """One trial's state. The cameras must not move, and the object must be in view at the start."""

    def __init__(self, setup: TrialSetup, bundle: Bundle) -> None:
        self._setup, self._bundle = setup, bundle
        self._first_pose_s = math.inf
        self._trackers: tuple[KitTracker, ColourTracker] | None = None
        self._kit_saw_s = -math.inf
        self._by_colour = False

    def step(self, time_s: float, images: Mapping[int, Pixels], pose: Pose) -> ObjectSighting | None:
        """None while there is nothing that could be the object."""
        setup = self._setup
        if setup.item.object_kind == "bearing":  # about two pixels wide, and inside the pinch when it moves
            return None
        if self._trackers is None:
            self._first_pose_s = min(self._first_pose_s, time_s)
            ready = len(pose.hands) >= min(2, len(images)) and len(images) == len(setup.cameras)
            if not ready and time_s - self._first_pose_s < _SETTLE_S:
                return None
            start = {view: image for view, image in images.items() if setup.calibrated or view in pose.bodies}
            self._trackers = KitTracker(setup, self._bundle, start, pose), ColourTracker(setup, start, pose)
        kit, colour = self._trackers
        by_kit = None if self._by_colour else kit.step(images, pose)
        # A lone view may have settled on the wrong thing, so its sight of that at rest settles nothing.
        if by_kit and by_kit.now_px and (by_kit.confirmed or not by_kit.at_home):
            self._kit_saw_s = math.inf if not by_kit.at_home and by_kit.confirmed else time_s
        if setup.item.object_kind not in _COLOUR_KINDS or time_s - self._kit_saw_s < _BLIND_S:
            return by_kit
        by_colour = colour.step(images, pose)
        self._by_colour |= colour.has_moved
        return by_colour if self._by_colour else by_kit or by_colour
