"""Asks our grasp network how the hand holds its object.

MediaPipe's hand network does not follow a middle or ring finger into a pinch, and cannot tell a pad
from the side of a finger, so this is read from the pictures.
"""

from collections.abc import Mapping

import numpy as np

from aratlive.models.arrays import Floats, Picture
from aratlive.models.perception.looks import in_picture
from aratlive.models.perception.objects.crops import cut, whole_pixel_crop
from aratlive.models.perception.pose import Pose
from aratlive.models.perception.trial_setup import TrialSetup
from aratlive.models.runtime.bundle import Networks

GRASP_SIDE_M = 0.22
GRASP_OUTPUTS = 4  # logits: the pads are used; then the index, middle or ring finger opposes the thumb


def read_grasp(
    setup: TrialSetup, networks: Networks, images: Mapping[int, Picture], pose: Pose
) -> Floats | None:
    """The mean of each view's logits, or None if no view shows the hand."""
    centre_m, logits = pose.hand.position_m.mean(axis=0), []
    for view, image in images.items():
        camera = setup.cameras[view]
        centre_px = camera.project(centre_m[None])
        if (view in pose.hands or pose.depth_known) and in_picture(centre_px, image)[0]:
            crop = whole_pixel_crop(centre_px[0], GRASP_SIDE_M * camera.px_per_m(centre_m))
            logits.append(networks.run("grasp", {"crops": cut(image, crop)}))
    return np.mean(logits, axis=0) if logits and pose.arm_seen else None
