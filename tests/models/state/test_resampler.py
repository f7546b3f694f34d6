import numpy as np
import pytest

from aratlive.models.state.record import Motion
from aratlive.models.state.resampler import Resampler


def resample(times_s, speed_m_s=0.5):
    resampler = Resampler()
    for time_s in times_s:
        frame = Motion.blank()
        frame.body_seen = frame.arm_seen = 1
        frame.palm_m = [speed_m_s * time_s, 0, 0]
        resampler.push(time_s, frame)
    return resampler.motion


@pytest.mark.parametrize(
    "times_s", [np.arange(21) / 10, np.arange(101) / 50, [*np.arange(20) / 10 + np.arange(20) % 2 / 30, 2]]
)
def test_any_frame_rate_gives_the_same_movement(times_s):
    motion = resample(times_s)
    np.testing.assert_allclose(motion.palm_m, resample(np.arange(61) / 30).palm_m, atol=1e-9)
    assert np.abs(motion.palm_m[:, 0] - np.arange(61) / 60).max() < 0.015, "the filter lags by under a frame"


def test_later_frames_never_alter_earlier_ones():
    np.testing.assert_array_equal(
        resample(np.arange(61) / 30).values[:31], resample(np.arange(31) / 30).values
    )


def test_a_long_gap_is_not_seen():
    seen = resample([0, 1 / 30, 1, 31 / 30]).arm_seen
    assert np.flatnonzero(seen).tolist() == [0, 1, 30, 31]
