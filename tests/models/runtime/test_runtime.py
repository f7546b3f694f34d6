import re
import shutil

import numpy as np
import pytest
import torch

from aratlive.kernels.crop import warp_crop
from aratlive.models.errors import SetupError
from aratlive.models.experts.panel import load_checked
from aratlive.models.runtime.buckets import BUCKET_SIZES, bucketed
from aratlive.models.runtime.bundle import DEFAULT_BUNDLE
from aratlive.models.runtime.ort import open_session, run_named
from aratlive.models.runtime.torch_graph import TorchGraph
from aratlive.models.vision.crops import IMAGE_UP, Crop
from aratlive.models.vision.detector_store import BODY, DETECTORS, HAND, detector_graph, fetch_detectors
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
    graph, crops = detector_graph(detector), crops_for(detector)
    session, batched = open_session(graph), TorchGraph(graph, torch.device("cpu"))(torch.from_numpy(crops))
    for row, crop in enumerate(crops):
        for name, values in run_named(session, {"crops": crop[None]}).items():
            np.testing.assert_allclose(batched[name][row], values[0], rtol=2e-3, atol=0.02)


@pytest.mark.parametrize(("detector", "columns", "count"), [(HAND, 3, 21), (BODY, 5, 25)])
def test_half_precision_moves_no_landmark_by_a_pixel(detector, columns, count):
    crops = crops_for(detector)[:1]
    full = run_named(open_session(detector_graph(detector)), {"crops": crops})
    half = TorchGraph(detector_graph(detector, half=True), torch.device("cpu"))(torch.from_numpy(crops))
    assert full["presence"].min() > 0.5
    assert np.abs(half["points"].numpy() - full["points"]).reshape(-1, columns)[:count, :2].max() < 1


@pytest.mark.parametrize("count", [1, 3, 16, 37])
def test_buckets_give_each_crop_its_own_answer(count):
    def run_batch(crops):
        assert len(crops) in BUCKET_SIZES
        return {"value": crops[:, 0, 0, 0].astype(float)}

    rows = bucketed(run_batch)([np.full((2, 2, 3), index, np.uint8) for index in range(count)])()
    assert [row["value"] for row in rows] == list(range(count))


@pytest.mark.parametrize(
    ("file", "damage", "cause"),
    [
        ("segmenter.onnx", lambda data: data + b"0", "segmenter.onnx does not match its card"),
        ("composition.json", lambda data: data.replace(b"0.1", b"0.2"), "composition.json does not match"),
        ("card.json", lambda data: data[:-20], "Cannot use the model bundle"),
        (
            "card.json",
            lambda data: data.replace(b'"format_version": 1', b'"format_version": 2'),
            "not version 1",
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
