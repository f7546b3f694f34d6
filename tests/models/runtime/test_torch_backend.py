"""The GPU's path, from JPEG to landmarks and phases, on a CPU device under Triton's interpreter."""

import numpy as np
import pytest
import torch

pytest.importorskip("triton")

from aratlive.edge_client.sources.recording import Recording
from aratlive.kernels.attention import window_attention
from aratlive.kernels.blocks import separable_block
from aratlive.models.perception.crops import Crop
from aratlive.models.perception.detector_store import HAND
from aratlive.models.perception.detectors import PROBE, Detectors, Request
from aratlive.models.perception.looks import find_people
from aratlive.models.perception.parity import POSITIONS, probe_crops
from aratlive.models.phases.features import FEATURE_COUNT
from aratlive.models.phases.stream import OnnxSegmenter, run_offline
from aratlive.models.phases.torch_segmenter import TorchSegmenter, batched_segmenter
from aratlive.models.runtime.captured import Captured
from aratlive.models.runtime.network import CorruptJpeg, Jpeg, Region
from aratlive.models.runtime.torch_backend import TorchBackend
from aratlive.models.runtime.torch_detector import TorchDetector
from tests.support import RENDERED


@pytest.fixture(autouse=True)
def fewer_programs(monkeypatch):
    """The interpreter's time goes by the program. The kernel's own tests keep its real tile."""
    monkeypatch.setattr("aratlive.kernels.fused.crop.PIXELS_A_PROGRAM", 32768)


@pytest.fixture(scope="module")
def on_torch():
    return Detectors(TorchBackend(half_precision=True, device="cpu", sizes=(1, 2)))


def test_in_half_precision_it_passes_the_start_up_check(on_torch, detectors):
    gaps = on_torch.gaps_from(detectors, sizes=(1,))
    assert [str(gap) for gap in gaps if not gap.allowed] == []
    assert 0 < max(gap.size for gap in gaps if gap.limit == POSITIONS) < 1


def out_of_shared_memory(*arguments):
    raise RuntimeError("out of resource: shared memory")


def without_the_residual(pixels, block, residual=None):
    return separable_block(pixels, block)


@pytest.mark.parametrize(
    ("fused_block", "complaint"),
    [(separable_block, None), (out_of_shared_memory, "shared memory"), (without_the_residual, "differ")],
)
def test_fused_blocks_serve_when_faster_and_give_way_when_they_fail(
    on_torch, detectors, monkeypatch, caplog, fused_block, complaint
):
    calls, timings_s = [], iter([2.0, 1.0])
    monkeypatch.setattr(Captured, "seconds", lambda *_: next(timings_s))
    network = TorchDetector(
        HAND, False, torch.device("cpu"), (1,), lambda *given: calls.append(1) or fused_block(*given)
    )
    calls.clear()
    (picture,), crop = on_torch.backend.decode([Jpeg(PROBE.read_bytes())]), probe_crops(HAND)[2]
    (found,) = network([Region(picture, crop.unit_to_image)])()
    (expected,) = detectors.answer([Request(HAND, picture, crop)])
    np.testing.assert_allclose(found["points_px"], expected["points_px"], atol=0.3)
    assert bool(calls) == (complaint is None)
    assert ("uses cuDNN" in caplog.text and complaint in caplog.text) if complaint else not caplog.text


def test_a_mirrored_frame_gives_the_same_windows_and_the_same_person(on_torch, detectors):
    jpeg = Jpeg(
        next(Recording(RENDERED["normal"] / "ipsilateral.mp4").frame_sets()).frames[0].jpeg, mirrored=True
    )
    (ours,), (theirs,) = on_torch.backend.decode([jpeg]), detectors.backend.decode([jpeg])
    np.testing.assert_array_equal(ours[5:90:2, 600:700:3], theirs[5:90:2, 600:700:3])
    (found,), (expected,) = (
        d.run(find_people(i, Crop.whole((640, 480)))) for d, i in ((on_torch, ours), (detectors, theirs))
    )
    np.testing.assert_allclose(found.centre_px, expected.centre_px, atol=1)
    with pytest.raises(CorruptJpeg):
        on_torch.backend.decode([Jpeg(jpeg.data[:2000])])


def test_trials_stepped_together_get_what_each_gets_alone(bundle):
    rng, steps = np.random.default_rng(0), []
    for frames in (3, 104, 50, 200):
        run_offline(
            lambda *step: steps.append(step) or step[0],
            bundle.layout,
            rng.normal(size=(frames, FEATURE_COUNT)).astype("f"),
        )
    together = TorchSegmenter(bundle, torch.device("cpu"), sizes=(1, 4))(steps)
    for found, (tail, valid) in zip(together, steps, strict=True):
        np.testing.assert_allclose(found[valid > 0], bundle.segment(tail, valid)[valid > 0], atol=1e-3)


@pytest.mark.parametrize("faulty", [False, True])
def test_the_segmenter_stays_on_the_device_only_if_every_batch_size_agrees(
    bundle, monkeypatch, caplog, faulty
):
    def attention(projected, *rest):
        updates = window_attention(projected, *rest)
        return updates.flip(0) if faulty else updates  # which a batch of one does not show

    monkeypatch.setattr("aratlive.models.phases.torch_segmenter.window_attention", attention)
    segment = batched_segmenter(bundle, "cpu", sizes=(1, 4))
    assert isinstance(segment, OnnxSegmenter) == faulty
    assert ("In a batch of 4" in caplog.text) == faulty
