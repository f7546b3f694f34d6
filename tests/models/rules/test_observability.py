"""When a 0 lacks evidence, on paths simple enough to judge by hand."""

import numpy as np
import pytest

from aratlive.models.protocol.items import find_item
from aratlive.models.protocol.reasons import ReasonCode
from aratlive.models.rules.attempts import Attempt
from aratlive.models.rules.observability import blind_spots
from aratlive.models.state.record import RATE_HZ, Motion

HOME_M = (0.0, -0.2, 0.0)


def reach_and_then(end_m):
    """The hand stays at the object from 1 s to 2 s. Something is plainly in that place throughout."""
    clock_s = np.arange(3 * RATE_HZ) / RATE_HZ
    places_m = zip((0, 0, 0), HOME_M, HOME_M, end_m, strict=True)
    motion = Motion.blank(len(clock_s))
    motion.body_seen = motion.arm_seen = motion.hand_seen = motion.depth_known = 1
    motion.object_known = motion.object_seen = motion.object_confirmed = motion.object_at_home = 1
    motion.palm_m = motion.grip_m = np.transpose([np.interp(clock_s, range(4), axis) for axis in places_m])
    motion.object_gap_m = np.linalg.norm(motion.grip_m - HOME_M, axis=1)
    return motion


@pytest.mark.parametrize(
    ("item", "end_m", "reasons"),
    [
        pytest.param("washer", (0.3, -0.2, 0.08), [ReasonCode.OBJECT_NOT_SEEN], id="on from a lid"),
        pytest.param("washer", (0, 0, 0.05), [], id="back from a lid"),
        pytest.param("marble-ring", (0, -0.2, 0.12), [ReasonCode.OBJECT_NOT_SEEN], id="up from a lid"),
        pytest.param("block-5cm", (0.3, -0.2, 0.08), [], id="on from a block"),
    ],
)
def test_a_lid_that_stays_does_not_show_that_its_object_did(item, end_m, reasons):
    motion = reach_and_then(end_m)
    attempt = Attempt(find_item(item), 5, motion, 0, [])
    assert [reason.code for reason in blind_spots(motion, attempt, 0)] == reasons
