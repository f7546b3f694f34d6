import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from aratlive.models.perception.hand_shape import hand_px_per_m, side_likeness
from aratlive.models.perception.landmarks import FINGERTIPS, PALM, Hand
from aratlive.models.protocol.vocabulary import Side


def right_hand_m():
    """The fingers point along y and curl towards z, with the index finger on the side of x."""
    shape_m = np.zeros((21, 3))
    shape_m[PALM, :2] = [[0, 0], [0.027, 0.09], [0.005, 0.092], [-0.015, 0.086], [-0.033, 0.075]]
    shape_m[FINGERTIPS] = [0, 0.13, 0.04]
    return shape_m


@pytest.mark.parametrize("seed", range(5))
def test_scale_and_side_hold_however_the_hand_is_turned(seed):
    shape_m = Rotation.random(random_state=seed).apply(right_hand_m())
    hand, mirrored = Hand(800 * shape_m[:, :2], shape_m), Hand(800 * shape_m[:, :2], shape_m * [-1, 1, 1])
    assert hand_px_per_m(hand) == pytest.approx(800, rel=0.05)
    assert (side_likeness(hand, Side.RIGHT), side_likeness(mirrored, Side.RIGHT)) == (1, -1)
    assert side_likeness(mirrored, Side.LEFT) == 1
