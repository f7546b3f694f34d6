"""What the object's track rules out of the segmenter's phases."""

import numpy as np
import pytest

from aratlive.models.phases.object_evidence import with_object_evidence
from aratlive.models.protocol.items import find_item
from aratlive.models.protocol.vocabulary import Phase
from aratlive.models.state.record import RATE_HZ, Motion
from tests.plain import object_evidence as plain


def carried(times_s, places_m):
    """The hand holds the object throughout, and the two pass through these places."""
    clock_s = np.arange(round(RATE_HZ * times_s[-1])) / RATE_HZ
    motion = Motion.blank(len(clock_s))
    motion.object_known = motion.object_seen = 1
    path_m = np.transpose([np.interp(clock_s, times_s, axis) for axis in zip(*places_m, strict=True)])
    motion.palm_m = motion.object_m = path_m
    motion.object_at_home = ~path_m.any(axis=1)
    return motion


def is_likely(phase, motion, time_s, item="block-5cm"):
    logits = with_object_evidence(find_item(item), np.zeros((len(motion), len(Phase))), motion)
    return logits[round(RATE_HZ * time_s), phase] == 0


def test_a_try_that_leaves_the_object_in_place_is_no_carry_but_the_start_of_a_lift_may_be():
    motion = carried([0, 2, 3], [(0, 0, 0), (0, 0, 0), (0, 0, 0.3)])
    assert not is_likely(Phase.MTR, motion, 1.0)
    assert is_likely(Phase.MTR, motion, 1.9)


def test_a_pause_at_the_top_of_an_arc_is_no_placing():
    top_m, shelf_m = (0, 0, 0.45), (0.2, 0, 0.37)
    motion = carried([0, 1, 1.3, 1.8, 3], [(0, 0, 0), top_m, top_m, shelf_m, shelf_m])
    assert not is_likely(Phase.PR, motion, 1.25)
    assert is_likely(Phase.PR, motion, 2.2)


@pytest.mark.parametrize(("item", "is_placed"), [("block-5cm", False), ("pour", True)])
def test_only_a_glass_is_placed_where_it_stood(item, is_placed):
    motion = carried([0, 1, 2, 3], [(0, 0, 0), (0, 0, 0.2), (0.01, 0, 0), (0.01, 0, 0)])
    assert is_likely(Phase.PR, motion, 2.6, item) == is_placed


@pytest.mark.parametrize("item", ["block-5cm", "pour"])
@pytest.mark.parametrize("first_frame", [0, 50, 80])
def test_the_compiled_evidence_equals_the_plain_one(item, first_frame):
    rng, home_m = np.random.default_rng(0), (0, 0, 0)
    motion = carried(
        [0, 2, 3, 3.4, 4, 5, 6], [home_m, home_m, (0, 0, 0.4), (0, 0, 0.4), (0.2, 0, 0.4), home_m, home_m]
    )
    reach_m = np.linspace(0.3, 0, RATE_HZ)
    motion.palm_m[:RATE_HZ, 0], motion.object_gap_m[:RATE_HZ] = -reach_m, reach_m
    motion.object_seen = rng.random(len(motion)) > 0.1
    logits = rng.normal(size=(len(motion) - first_frame, len(Phase)))
    expected = plain.with_object_evidence(find_item(item), logits, motion)
    np.testing.assert_allclose(with_object_evidence(find_item(item), logits, motion), expected)
    assert (expected != logits).any()
