from itertools import pairwise

import numpy as np
import pytest

from aratlive.models.phases import metrics
from tests.support import shared_file


def test_a_case_worked_by_hand():
    true, found = np.array([0, 1, 1, 1, 1, 2, 2, 2, 2, 0]), np.array([0, 0, 1, 1, 1, 1, 2, 1, 2, 0])
    assert metrics.edit_score([1, 2, 1, 2], [1, 2]) == 50
    assert metrics.action_error_rate([1, 2, 1, 2], [1, 2]) == 100
    assert [metrics.segmental_f1(found, true, overlap) for overlap in (0.25, 0.5)] == pytest.approx(
        [200 / 3, 100 / 3]
    )
    assert metrics.boundary_errors(found, true).tolist() == [1, 1, 0]


@pytest.mark.parametrize(
    ("name", "published"),
    [
        ("salads_edtcn", [68.02, 63.89, 52.55, 59.85]),
        ("salads_dilated", [52.24, 47.63, 37.43, 43.14]),
        ("gtea_edtcn", [73.15, 68.52, 55.60, 69.89]),
    ],
)
def test_published_predictions_get_their_known_scores(name, published):
    table, rows = np.load(shared_file("tables/segmentation-metric-check/predictions.npz")), []
    for start, stop in pairwise(table[f"{name}_offsets"]):
        found, true = (table[f"{name}_{part}"][start:stop].astype(int) for part in ("pred", "true"))
        orders = ([label for label, *_ in metrics.runs(labels)] for labels in (found, true))
        rows.append(
            [*(metrics.segmental_f1(found, true, k) for k in (0.1, 0.25, 0.5)), metrics.edit_score(*orders)]
        )
    assert np.mean(rows, axis=0) == pytest.approx(published, abs=0.006)
