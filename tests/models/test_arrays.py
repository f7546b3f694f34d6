"""The quick forms of small computations, beside NumPy's own."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aratlive.models.arrays import median, quantile
from aratlive.models.rules.belief import sustained
from aratlive.models.state.smoothness import smoothed

SERIES = st.lists(st.floats(-10, 10), min_size=1, max_size=20).map(np.array)


@given(SERIES, st.floats(0, 1))
def test_quantiles(values, share):
    assert median(values) == pytest.approx(np.median(values), abs=1e-9)
    assert quantile(values, share) == pytest.approx(np.quantile(values, share), abs=1e-9)


@given(SERIES, st.integers(1, 9))
def test_sustained_is_the_lowest_of_each_window(values, count):
    padded = np.concatenate([np.full(count - 1, values.min()), values])
    assert sustained(values, count).tolist() == [padded[n : n + count].min() for n in range(len(values))]


@given(SERIES, st.sampled_from([3, 5, 9]))
def test_smoothing_is_a_convolution_with_the_ends_repeated(values, frames):
    weights = np.hanning(frames + 2)[1:-1]
    expected = np.convolve(np.pad(values, frames // 2, "edge"), weights / weights.sum(), "valid")
    np.testing.assert_allclose(smoothed(np.column_stack([values] * 3), frames).T, [expected] * 3, atol=1e-9)
