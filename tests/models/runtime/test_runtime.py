import re
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from aratlive.kernels.blocks import separable_block
from aratlive.kernels.crop import warp_crop
from aratlive.models.errors import SetupError
from aratlive.models.experts.panel import load_checked
from aratlive.models.perception.crops import IMAGE_UP, Crop
from aratlive.models.perception.detector_store import BODY, DETECTORS, HAND, fetch_detectors
from aratlive.models.perception.detectors import Request
from aratlive.models.runtime.batcher import Batcher
from aratlive.models.runtime.bundle import DEFAULT_BUNDLE
from aratlive.models.runtime.network import Region
from aratlive.models.runtime.ort import open_session, run_named
from aratlive.models.runtime.ort_gpu_backend import bound_network, engine_folder
from aratlive.models.runtime.torch_graph import TorchGraph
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


def test_io_binding_gives_each_region_its_own_answer_in_any_bucket(detectors):
    image = read_video(RENDERED["normal"] / "top.mp4")[0]
    crops = [Crop(np.array([228.0 + shift, 265]), 130, -IMAGE_UP) for shift in range(7)]
    network = bound_network(open_session(HAND.graph()), HAND, "cpu", sizes=(1, 4))
    found = network([Region(image, crop.unit_to_image) for crop in crops])()
    for ours, theirs in zip(
        found, detectors.answer([Request(HAND, image, crop) for crop in crops]), strict=True
    ):
        np.testing.assert_allclose(ours["points_px"], theirs["points_px"], atol=0.01)


def test_an_engine_is_kept_apart_by_graph_precision_gpu_and_version():
    keys = [(b"a", True, "H100", "10.1"), (b"b", True, "H100", "10.1"), (b"a", False, "H100", "10.1")]
    keys += [(b"a", True, "L4", "10.1"), (b"a", True, "H100", "10.2")]
    assert len({engine_folder(*key) for key in keys + keys}) == len(keys)


def test_a_batcher_joins_waiting_calls_and_fails_only_the_one_at_fault():
    sizes, release = [], threading.Event()

    def run_batch(jobs):
        release.wait()
        sizes.append(len(jobs))
        return [12 // job for job in jobs]

    batcher = Batcher(run_batch, wait_s=0, most=8)
    with ThreadPoolExecutor(5) as pool:
        futures = [pool.submit(batcher, job) for job in (1, 2, 0, 3, 4)]
        threading.Timer(0.3, release.set).start()
    assert [isinstance(f.exception(), ZeroDivisionError) or f.result() for f in futures] == [
        12,
        6,
        True,
        4,
        3,
    ]
    assert max(sizes) > 1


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
