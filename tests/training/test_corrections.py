import numpy as np
import pytest

from aratlive.training.corrections import Pair, fit_corrections


def test_each_kind_of_item_gets_its_own_line_and_sigma():
    rng, pairs = np.random.default_rng(0), []
    for kind, gain, per_rise, noise_m in (("object", 0.5, 0.02, 0.002), ("empty_hand", 0.8, 0.0, 0.006)):
        for value_m, rise_m in rng.uniform(0, [0.08, 0.6], (400, 2)):
            truth_m = gain * value_m + per_rise * rise_m + rng.normal(0, noise_m)
            pairs.append(Pair(kind, "shoulder_elevation", value_m, 0.01, rise_m, truth_m))
    fitted = fit_corrections(pairs)
    at_table, overhead = (fitted[kind]["shoulder_elevation"] for kind in ("object", "empty_hand"))
    assert (at_table.gain, overhead.gain) == pytest.approx((0.5, 0.8), abs=0.06)
    assert (at_table.per_rise, overhead.per_rise) == pytest.approx((0.02, 0), abs=0.004)
    assert (at_table.sigma_scale, overhead.sigma_scale) == pytest.approx((0.2, 0.6), rel=0.2)


def test_a_measure_that_the_detectors_do_not_bias_keeps_its_value():
    pairs = [
        Pair("object", "trunk_displacement", value_m, 0.01, 0.3, 2 * value_m)
        for value_m in np.linspace(0, 0.1, 30)
    ]
    correction = fit_corrections(pairs)["object"]["trunk_displacement"]
    assert (correction.gain, correction.offset, correction.per_rise) == (1, 0, 0)
