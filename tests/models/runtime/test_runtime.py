import re
import shutil

import numpy as np
import onnx
import pytest
import torch

from aratlive.kernels.blocks import separable_block
from aratlive.kernels.crop import warp_crop
from aratlive.models.arrays import lengths
from aratlive.models.errors import SetupError
from aratlive.models.experts.panel import load_checked
from aratlive.models.perception.crops import IMAGE_UP, Crop, crop_of
from aratlive.models.perception.detector_store import BODY, DETECTORS, HAND, fetch_detectors
from aratlive.models.perception.detectors import Request
from aratlive.models.runtime.bundle import DEFAULT_BUNDLE
from aratlive.models.runtime.frames import Jpeg
from aratlive.models.runtime.ort import open_session, run_named
from aratlive.models.runtime.torch_graph import TorchGraph
from aratlive.models.runtime.weights import weights_of
from tests.support import RENDERED, read_video


def crops_for(detector):
    images = read_video(RENDERED["normal"] / "top.mp4")[0:31:30]
    crop = (
        Crop(np.array([232.0, 265]), 130, -IMAGE_UP)
        if detector is HAND
        else Crop(np.array([320.0, 155]), 600, IMAGE_UP)
    )
    return np.stack(
        [warp_crop(image, crop.unit_to_image, detector.size_px, detector.pad_black) for image in images]
    )


@pytest.mark.parametrize("detector", DETECTORS, ids=lambda detector: detector.name)
def test_torch_runs_a_batch_as_onnx_runtime_runs_each_crop(detector):
    graph, crops = detector.graph(), crops_for(detector)
    session, batched = open_session(graph), TorchGraph(graph, torch.device("cpu"))(torch.from_numpy(crops))
    for row, crop in enumerate(crops):
        for name, values in run_named(session, {"crops": crop[None]}).items():
            np.testing.assert_allclose(batched[name][row], values[0], rtol=2e-3, atol=0.02)


@pytest.mark.parametrize(("detector", "columns", "count"), [(HAND, 3, 21), (BODY, 5, 25)])
def test_half_precision_moves_no_landmark_by_a_pixel(detector, columns, count):
    crops = crops_for(detector)[:1]
    full = run_named(open_session(detector.graph()), {"crops": crops})
    half = TorchGraph(detector.graph(half=True), torch.device("cpu"))(torch.from_numpy(crops))
    assert full["presence"].min() > 0.5
    assert np.abs(half["points"].numpy() - full["points"]).reshape(-1, columns)[:count, :2].max() < 1


@pytest.mark.parametrize("detector", [BODY, HAND], ids=lambda detector: detector.name)
def test_fusing_blocks_leaves_the_network_unchanged(detector):
    graph, crops, device = (
        detector.graph(),
        torch.from_numpy(crops_for(detector)[:1]),
        torch.device("cpu"),
    )
    plain, fused = TorchGraph(graph, device), TorchGraph(graph, device, separable_block)
    assert sum(step.kind == "Block" for step in fused.steps) >= 15
    torch.testing.assert_close(fused(crops), plain(crops), atol=2e-3, rtol=1e-3)


def test_the_hand_network_in_eight_bits_stays_near_its_exact_form(detectors):
    """On a render that its ranges were not measured on. A pixel of the crop is about a millimetre."""
    crop, gaps_px = Crop(np.array([232.0, 265]), 130, -IMAGE_UP), []
    for image in read_video(RENDERED["normal"] / "top.mp4")[:60:3]:
        quick, expected = detectors.answer(
            [Request(HAND, image, crop.unit_to_image, x) for x in (True, False)]
        )
        assert expected["presence"][0] > 0.5
        gaps_px.append(lengths(quick["points_px"] - expected["points_px"]) * HAND.size_px / crop.side_px)
        crop = crop_of(expected["square"])
    assert 0 < np.median(gaps_px) < 1


def test_weights_are_read_as_onnx_reads_them(bundle):
    graph = bundle.graphs["segmenter"]
    expected = {w.name: onnx.numpy_helper.to_array(w) for w in onnx.load_from_string(graph).graph.initializer}
    np.testing.assert_equal(weights_of(graph), {k: v for k, v in expected.items() if v.dtype == np.float32})


def test_a_look_that_fails_costs_no_other_its_answer(detectors):
    image, square = read_video(RENDERED["normal"] / "top.mp4")[0], Crop.whole((640, 480)).unit_to_image
    jobs = [
        Request(HAND, image, square),
        Request(HAND, None, square),
        Jpeg(b"no picture"),
        Request(BODY, image, square),
    ]
    hand, failure, bad_frame, body = detectors.start(jobs)()
    assert isinstance(failure, TypeError) and "corrupt" in bad_frame.problem
    for found, job in ((hand, jobs[0]), (body, jobs[3])):
        np.testing.assert_array_equal(found["points_px"], detectors.answer([job])[0]["points_px"])


@pytest.mark.parametrize(
    ("file", "damage", "cause"),
    [
        ("segmenter.onnx", lambda data: data + b"0", "segmenter.onnx does not match its card"),
        ("composition.json", lambda data: data.replace(b"0.1", b"0.2"), "composition.json does not match"),
        ("card.json", lambda data: data[:-20], "Cannot use the model bundle"),
        (
            "card.json",
            lambda data: data.replace(b'"format_version": 2', b'"format_version": 3'),
            "not version 2",
        ),
        ("card.json", lambda data: re.sub(rb'"grasp.onnx": "\w+",', b"", data), "no grasp network"),
        ("card.json", lambda data: data.replace(b'"stride": 8', b'"stride": 4'), "does not fit this release"),
    ],
)
def test_a_damaged_or_mismatched_bundle_is_refused(tmp_path, file, damage, cause):
    path = shutil.copytree(DEFAULT_BUNDLE, tmp_path / "bundle") / file
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(SetupError, match=cause):
        load_checked(path.parent)


def test_a_wrong_wheel_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("ARATLIVE_CACHE_DIR", str(tmp_path))
    wheel = tmp_path / "mediapipe.whl"
    wheel.write_bytes(b"something else")
    with pytest.raises(SetupError, match="wrong checksum"):
        fetch_detectors(wheel)
