"""Which back ends `Detectors.on` accepts. Each is the CPU's, with one fault put into it."""

import logging

import numpy as np
import pytest

from aratlive.models.errors import SetupError
from aratlive.models.perception.detector_store import BODY, HAND, PALM, PERSON
from aratlive.models.perception.detectors import Detectors
from aratlive.models.perception.parity import probe_crops
from aratlive.models.runtime.buckets import require_finite
from aratlive.models.runtime.cpu_backend import CpuBackend
from aratlive.models.runtime.decoding import decode_on_host


@pytest.fixture(scope="module")
def remembered():
    """The real networks' answer for a region. Each is computed once, since the check repeats its crops."""
    backend, networks, answers = CpuBackend(), {}, {}

    def answer(detector, region):
        if detector.name not in networks:
            networks[detector.name] = backend.load(detector)
        key = detector.name, region.unit_to_image.tobytes(), region.image[::40, ::40].tobytes()
        if key not in answers:
            (answers[key],) = networks[detector.name]([region])()
        return {name: values.copy() for name, values in answers[key].items()}

    return answer


class Faulty:
    def __init__(self, answer, half_precision, spoil=None, redraw=None):
        self._answer, self.half_precision, self._spoil, self._redraw = answer, half_precision, spoil, redraw

    def decode(self, jpegs):
        pictures = list(map(decode_on_host, jpegs))
        return lambda: list(map(self._redraw, pictures)) if self._redraw else pictures

    def load(self, detector):
        def start(regions):
            rows = [self._answer(detector, region) for region in regions]
            if self._spoil:
                self._spoil(detector, regions, rows)
            return lambda: rows

        return start


@pytest.fixture
def offer(monkeypatch, remembered):
    def started(fp16, fp32):
        def opened(name, half):
            return Faulty(remembered, half, **(fp16 if half else fp32))

        monkeypatch.setattr(
            "aratlive.models.perception.detectors.CpuBackend", lambda: Faulty(remembered, False)
        )
        monkeypatch.setattr("aratlive.models.perception.detectors.open_backend", opened)
        return Detectors.on("torch")

    return started


def changing(network, output, by, where=..., batch_size=None):
    def spoil(detector, regions, rows):
        if detector is network and batch_size in (None, len(rows)):
            for row in rows:
                row[output][where] += by

    return {"spoil": spoil}


def one_point_on_a_cells_edge(detector, regions, rows):
    for region, row in zip(regions, rows, strict=True):
        if detector is BODY and np.array_equal(region.unit_to_image, probe_crops(BODY)[2].unit_to_image):
            row["points_px"][13, 1] += 2.5


def rounding_differently(picture):
    noise = np.random.default_rng(0).integers(-1, 2, picture.shape)
    return (picture + noise).clip(0, 255).astype(np.uint8)


def overflowing(detector, regions, rows):
    require_finite([np.array([np.inf if detector is PALM else 0])])


def last_row_repeats_the_first(detector, regions, rows):
    if detector is HAND and len(rows) == 32:
        rows[-1] = rows[0]


def presence_lost_in_one_row(detector, regions, rows):
    if detector is HAND and len(rows) == 16:
        rows[9]["presence"][:] = 0


@pytest.mark.parametrize(
    "harmless",
    [{}, {"spoil": one_point_on_a_cells_edge}, {"redraw": rounding_differently}],
    ids=["exact", "a point on a cell's edge", "another JPEG decoder"],
)
def test_a_correct_back_end_keeps_half_precision(offer, harmless):
    detectors = offer(harmless, harmless)
    assert detectors.backend.half_precision and detectors.error_px == 0


def test_a_small_disagreement_is_reported(offer):
    assert offer(changing(HAND, "points_px", [0.3, 0.4]), {}).error_px == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"redraw": lambda picture: np.roll(picture, 3, axis=1)}, "JPEG decoder"),
        ({"redraw": lambda picture: picture[..., ::-1].copy()}, "JPEG decoder"),
        ({"spoil": overflowing}, "not finite"),
        (changing(BODY, "points_px", np.nan, where=4, batch_size=2), "body network, batch of 2: positions"),
        (changing(BODY, "points_px", 1, batch_size=8), "body network, batch of 8: positions"),
        (changing(HAND, "points_px", 1, where=8), "hand network, .* positions"),
        (changing(HAND, "shape_m", 0.01), "hand network, .* 3D shape"),
        (changing(BODY, "visibility", -0.1), "body network, .* visibility"),
        (changing(BODY, "square", 10, where=2), "body network, .* positions"),
        (changing(PERSON, "boxes", 1, batch_size=4), "person network, batch of 4: positions"),
        (changing(PALM, "logits", 1), "palm network, .* anchor scores"),
        ({"spoil": last_row_repeats_the_first}, "hand network, batch of 32"),
        ({"spoil": presence_lost_in_one_row}, "hand network, batch of 16: presence"),
    ],
)
def test_a_fault_in_fp16_leads_on_to_fp32_and_one_in_both_is_refused(offer, caplog, fault, cause):
    with caplog.at_level(logging.WARNING):
        assert not offer(fault, {}).backend.half_precision
    assert "refused in fp16" in caplog.text
    with pytest.raises(SetupError, match=f"does not agree with the CPU.*{cause}"):
        offer(fault, fault)
