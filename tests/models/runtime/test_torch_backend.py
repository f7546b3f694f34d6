"""The GPU's path, from JPEG to landmarks and phases, on a CPU device under Triton's interpreter."""

import numpy as np
import pytest
import torch

pytest.importorskip("triton")

from aratlive.edge_client.sources.recording import Recording
from aratlive.models.phases.features import FEATURE_COUNT
from aratlive.models.phases.stream import run_offline
from aratlive.models.runtime.network import CorruptJpeg, Jpeg
from aratlive.models.runtime.torch_backend import TorchBackend
from aratlive.models.runtime.torch_segmenter import TorchSegmenter
from aratlive.models.vision.crops import Crop
from aratlive.models.vision.detectors import Detectors
from aratlive.models.vision.looks import find_people
from tests.support import RENDERED


@pytest.fixture(scope="module")
def on_torch():
    return Detectors(TorchBackend(half_precision=True, device="cpu", sizes=(1, 2)))


def test_its_landmarks_are_within_a_pixel_of_the_cpus(on_torch, detectors):
    assert 0 < on_torch.disagreement_px(detectors) < 1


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
