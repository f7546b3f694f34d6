"""The object stage. The network knows the test kit; colour follows anything else that is large enough."""

import math
from collections.abc import Mapping

from aratlive.models.arrays import Picture
from aratlive.models.motion.reconstruction import Pose
from aratlive.models.objects.colour_tracker import ColourTracker
from aratlive.models.objects.kit_tracker import LARGE_OBJECTS, KitTracker
from aratlive.models.objects.sighting import ObjectSighting
from aratlive.models.runtime.bundle import Bundle
from aratlive.models.trial_setup import TrialSetup

_SETTLE_S = 0.25  # how long to wait for the hand before the scene is recorded without it
_SEARCH_S = 0.15  # the first frames are busy with finding the patient
_BLIND_S = 0.2


class ObjectTracker:
    """One trial's state. The cameras must not move, and the object must be in view at the start."""

    def __init__(self, setup: TrialSetup, bundle: Bundle) -> None:
        self._setup, self._bundle = setup, bundle
        self._first_pose_s = math.inf
        self._trackers: tuple[KitTracker, ColourTracker] | None = None
        self._confirmed_s = -math.inf

    def step(self, time_s: float, images: Mapping[int, Picture], pose: Pose) -> ObjectSighting | None:
        """None while there is nothing that could be the object."""
        setup = self._setup
        if setup.item.object_is_unseeable:
            return None
        if self._trackers is None:
            self._first_pose_s = min(self._first_pose_s, time_s)
            ready = len(pose.hands) >= min(2, len(images)) and len(images) == len(setup.cameras)
            if time_s - self._first_pose_s < (_SEARCH_S if ready else _SETTLE_S):
                return None
            start = {view: image for view, image in images.items() if setup.calibrated or view in pose.bodies}
            self._trackers = KitTracker(setup, self._bundle, start, pose), ColourTracker(setup, start, pose)
        kit, colour = self._trackers
        by_kit = kit.step(images, pose)
        if by_kit and by_kit.now_px and by_kit.confirmed:
            self._confirmed_s = time_s if by_kit.at_home else math.inf
        if setup.item.object_kind not in LARGE_OBJECTS or time_s - self._confirmed_s < _BLIND_S:
            return by_kit
        # The network loses a large object in the hand more easily than colour does, and with one view
        # nothing makes up for that. So colour follows the same thing, and takes over once it has moved.
        by_colour = colour.step(images, pose, by_kit.home_px if by_kit else None)
        return by_colour if colour.has_moved else by_kit or by_colour
