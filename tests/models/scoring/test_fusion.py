import numpy as np
import pytest

from aratlive.models.scoring.belief import UNIFORM, normalised_entropy
from aratlive.models.scoring.fusion import fuse

A, B, VAGUE = np.array([0.1, 0.1, 0.2, 0.6]), np.array([0.05, 0.05, 0.6, 0.3]), np.array([0.3, 0.3, 0.2, 0.2])
ONES = {"a": 1, "b": 1, "vague": 1}


def test_entropy_is_normalised():
    assert [
        normalised_entropy(np.array(p)) for p in ([1, 0, 0, 0], [0.5, 0.5, 0, 0], UNIFORM)
    ] == pytest.approx([0, 0.5, 1])


def test_unit_weights_give_the_papers_product_without_the_uninformative_expert():
    np.testing.assert_allclose(fuse({"a": A, "b": B, "vague": VAGUE}, ONES), np.array([5, 5, 120, 180]) / 310)


def test_half_weights_count_the_same_evidence_once():
    np.testing.assert_allclose(fuse({"a": A, "b": A}, {"a": 0.5, "b": 0.5}), A)


def test_no_expert_past_the_gate_is_no_result():
    assert fuse({"vague": VAGUE}, ONES) is None
