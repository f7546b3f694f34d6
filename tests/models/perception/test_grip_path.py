"""Where a rig takes the hand to have stopped for an object."""

from types import SimpleNamespace

import numpy as np
import pytest

from aratlive.models.perception.objects.grip_path import GripPath


def stops_m(times_s, forward_m):
    path, axes = GripPath(), SimpleNamespace(up=np.array([0, 0, 1.0]))
    for time_s in np.arange(0, times_s[-1], 1 / 30):
        grip_m = np.array([np.interp(time_s, times_s, forward_m), 0, 0])
        pose = SimpleNamespace(grip_m=grip_m, palm_m=grip_m, depth_known=True, arm_seen=True, axes=axes)
        path.step(time_s, pose, stop_is_hidden=False)
    return [place_m[0] for place_m in path.slow_places_m]


def test_a_slow_reach_with_a_hitch_stops_only_at_its_end():
    found_m = stops_m([0, 0.5, 0.8, 0.9, 1.6, 2.2], [0, 0, 0.06, 0.06, 0.22, 0.22])
    assert min(found_m) > 0.08
    assert np.median(found_m) == pytest.approx(0.22, abs=0.01)


def test_an_object_beside_the_resting_hand_is_still_stopped_at():
    assert np.median(stops_m([0, 0.5, 0.8, 1.4], [0, 0, 0.06, 0.06])) == pytest.approx(0.06)
