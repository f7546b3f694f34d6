"""The GPU's path, from JPEG to landmarks, on a CPU device under Triton's interpreter."""

import ctypes
import pickle
import sys
from types import SimpleNamespace
from unittest.mock import MagicMock

import numpy as np
import pytest
import torch

pytest.importorskip("triton")

from aratlive.edge_client.sources.recording import Recording
from aratlive.kernels.blocks import separable_block
from aratlive.models.perception.crops import Crop
from aratlive.models.perception.detector_store import HAND
from aratlive.models.perception.detectors import PROBE, Detectors, Request
from aratlive.models.perception.looks import find_people
from aratlive.models.perception.parity import POSITIONS, probe_crops
from aratlive.models.runtime.captured import Captured
from aratlive.models.runtime.distant_picture import thumbnail_of
from aratlive.models.runtime.frames import Jpeg
from aratlive.models.runtime.network import Region
from aratlive.models.runtime.ort import open_session, run_named
from aratlive.models.runtime.tensorrt_backend import TensorRtBackend
from aratlive.models.runtime.torch_backend import TorchBackend
from aratlive.models.runtime.torch_detector import TorchDetector
from aratlive.models.runtime.torch_graph import TorchGraph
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
    device = torch.device("cpu")
    network = TorchDetector(
        HAND,
        TorchGraph(HAND.graph(), device),
        False,
        device,
        (1,),
        lambda *given: calls.append(1) or fused_block(*given),
    )
    calls.clear()
    (picture,), crop = on_torch.answer([Jpeg(PROBE.read_bytes())]), probe_crops(HAND)[2]
    (found,) = network([Region(picture, crop.unit_to_image)])()
    (expected,) = detectors.answer([Request(HAND, picture, crop.unit_to_image)])
    np.testing.assert_allclose(found["points_px"], expected["points_px"], atol=0.3)
    assert bool(calls) == (complaint is None)
    assert ("uses cuDNN" in caplog.text and complaint in caplog.text) if complaint else not caplog.text


def test_a_mirrored_frame_gives_the_same_windows_and_the_same_person(on_torch, detectors):
    jpeg = Jpeg(
        next(Recording(RENDERED["normal"] / "ipsilateral.mp4").frame_sets()).frames[0].jpeg, mirrored=True
    )
    (ours,), (theirs,) = on_torch.answer([jpeg]), detectors.answer([jpeg])
    np.testing.assert_array_equal(thumbnail_of(ours), thumbnail_of(theirs))
    np.testing.assert_array_equal(ours[5:90:2, 600:700:3], theirs[5:90:2, 600:700:3])
    (found,), (expected,) = (
        d.run(find_people(i, Crop.whole((640, 480)))) for d, i in ((on_torch, ours), (detectors, theirs))
    )
    np.testing.assert_allclose(found.centre_px, expected.centre_px, atol=1)
    assert "corrupt" in on_torch.answer([Jpeg(jpeg.data[:2000])])[0].problem


class TensorRt:
    """Stands in for the library. An engine is the graph itself."""

    __version__ = "10.0"
    NetworkDefinitionCreationFlag, BuilderFlag = SimpleNamespace(STRONGLY_TYPED=1), SimpleNamespace(TF32=0)

    def __init__(self):
        self.Logger, self.builds = MagicMock(), 0

    def OnnxParser(self, network, logger):
        def parse(graph):
            network.graph = graph
            network.get_input = lambda index: open_session(graph).get_inputs()[index]
            return True

        return SimpleNamespace(parse=parse)

    def Builder(self, logger):
        def build(network, config):
            self.builds += 1
            profiles = (call.args[0] for call in config.add_optimization_profile.call_args_list)
            return pickle.dumps(
                (network.graph, [profile.set_shape.call_args.args[2] for profile in profiles])
            )

        return SimpleNamespace(
            create_network=lambda flags: SimpleNamespace(),
            create_builder_config=MagicMock,
            create_optimization_profile=MagicMock,
            build_serialized_network=build,
        )

    def Runtime(self, logger):
        def engine(plan):
            return SimpleNamespace(create_execution_context=lambda: ExecutionContext(*pickle.loads(plan)))

        return SimpleNamespace(deserialize_cuda_engine=engine)


class ExecutionContext:
    def __init__(self, graph, shapes):
        self._session, self._shapes, self._addresses = open_session(graph), shapes, {}
        self.set_tensor_address = self._addresses.__setitem__

    def set_optimization_profile_async(self, index, stream):
        self._shape = tuple(self._shapes[index])

    def set_input_shape(self, name, shape):
        assert shape == self._shape

    def get_tensor_shape(self, name):
        (output,) = (output for output in self._session.get_outputs() if output.name == name)
        return self._shape[0], *output.shape[1:]

    def _array(self, name, shape):
        return np.ctypeslib.as_array(
            ctypes.cast(self._addresses[name], ctypes.POINTER(ctypes.c_float)), shape
        )

    def execute_async_v3(self, stream):
        (given,) = self._session.get_inputs()
        for name, values in run_named(
            self._session, {given.name: self._array(given.name, self._shape)}
        ).items():
            self._array(name, values.shape)[:] = values
        return True


def test_the_tensorrt_back_end_shares_the_frame_path_and_builds_each_engine_once(
    detectors, monkeypatch, tmp_path
):
    library = TensorRt()
    monkeypatch.setitem(sys.modules, "tensorrt", library)
    monkeypatch.setattr("aratlive.models.runtime.tensorrt_plans.cache_dir", lambda: tmp_path)
    on_tensorrt = Detectors(TensorRtBackend(False, "cpu", (1, 2)))
    gaps = on_tensorrt.gaps_from(detectors, sizes=(2,))
    assert [str(gap) for gap in gaps if not gap.allowed] == []
    on_tensorrt.backend.load(HAND)
    assert library.builds == 4
    library.__version__ = "10.1"
    on_tensorrt.backend.load(HAND)
    monkeypatch.setattr("aratlive.models.runtime.tensorrt_plans.gpu_name", lambda: "another GPU")
    on_tensorrt.backend.load(HAND)
    assert library.builds == 6
