"""The segmenter in torch, from its ONNX weights, stepping every trial that is waiting in one batch."""

import logging
from collections.abc import Callable, Sequence

import numpy as np
import onnx
import torch
from onnx import numpy_helper
from torch import Tensor
from torch.nn import functional

from aratlive.kernels.fused.attention import window_attention
from aratlive.models.arrays import Floats, softmax
from aratlive.models.errors import SetupError
from aratlive.models.phases.features import FEATURE_COUNT
from aratlive.models.phases.stream import OnnxSegmenter, SegmenterNetwork
from aratlive.models.runtime.batcher import Batcher
from aratlive.models.runtime.buckets import BATCH_WAIT_S, BUCKET_SIZES, buckets
from aratlive.models.runtime.bundle import Networks
from aratlive.models.runtime.captured import Captured, new_stream

log = logging.getLogger(__name__)

Step = tuple[Floats, Floats]  # a stream's tail, and which of its frames are real
_MAX_PROBABILITY_GAP = 0.002  # it always runs in fp32


def captured_frames(networks: Networks) -> int:
    """The longest tail that an unbroken stream keeps."""
    return 2 * networks.layout.reach + 2 * networks.layout.stride


def segmenter_function(networks: Networks, device: torch.device) -> Callable[[Tensor, Tensor], list[Tensor]]:
    layout, saved = networks.layout, onnx.load_from_string(networks.graphs["segmenter"]).graph.initializer
    weights = {weight.name: torch.tensor(numpy_helper.to_array(weight), device=device) for weight in saved}

    def linear(name: str, values: Tensor) -> Tensor:
        return functional.linear(values, weights[f"{name}.weight"], weights[f"{name}.bias"])

    def norm(name: str, values: Tensor) -> Tensor:
        return functional.layer_norm(
            values, values.shape[-1:], weights[f"{name}.weight"], weights[f"{name}.bias"]
        )

    def forward(features: Tensor, valid: Tensor) -> list[Tensor]:
        frames = linear("embed.2", linear("embed.0", features).relu())
        for layer in (f"layers.{index}" for index in range(layout.layers)):
            bias = weights[f"{layer}.attention.offset_bias"]
            projected = linear(f"{layer}.attention.project_in", norm(f"{layer}.norm", frames))
            projected = torch.unflatten(projected, -1, (3, len(bias), -1))
            updates = window_attention(projected, bias, valid, layout.stride, layout.memberships)
            frames = frames + linear(f"{layer}.attention.project_out", updates.flatten(2))
            hidden = linear(f"{layer}.feed_forward.1", norm(f"{layer}.feed_forward.0", frames)).relu()
            frames = frames + linear(f"{layer}.feed_forward.3", hidden)
        return [linear("classify.1", norm("classify.0", frames))]

    return forward


class TorchSegmenter:
    def __init__(self, networks: Networks, device: torch.device, sizes: Sequence[int]) -> None:
        self._networks, self._frames, self._sizes = networks, captured_frames(networks), sizes
        self._on_cpu = OnnxSegmenter(networks)
        forward, stream = segmenter_function(networks, device), new_stream(device)
        blank = np.zeros((1, FEATURE_COUNT), np.float32), np.ones(1, np.float32)
        self._captured = {
            size: Captured(forward, self._padded([blank] * size), device, stream) for size in sizes
        }

    def require_agreement(self) -> None:
        """Every captured graph, with tails of different lengths in its rows, against the CPU."""
        random, stride = np.random.default_rng(0), self._networks.layout.stride
        for size in self._sizes:
            steps = []
            for row in range(size):
                frames = self._frames - row * stride % self._frames
                features = random.normal(size=(frames, FEATURE_COUNT)).astype(np.float32)
                steps.append((features, (np.arange(frames) < frames - row % stride).astype(np.float32)))
            for logits, (features, valid) in zip(self(steps), steps, strict=True):
                expected = self._on_cpu(features, valid)
                gap = np.abs(softmax(logits) - softmax(expected))[valid > 0].max()
                if not gap <= _MAX_PROBABILITY_GAP:
                    raise SetupError(f"In a batch of {size}, a probability is {gap:.3f} from the CPU's.")

    def _padded(self, steps: Sequence[Step]) -> list[Floats]:
        features = np.zeros((len(steps), self._frames, FEATURE_COUNT), np.float32)
        valid = np.zeros(features.shape[:2], np.float32)
        for row, (tail, real) in enumerate(steps):
            features[row, : len(tail)], valid[row, : len(tail)] = tail, real
        return [features, valid]

    def __call__(self, steps: Sequence[Step]) -> list[Floats]:
        """A tail is longer than the captured shape only after a gap in the frames, and then runs on the
        CPU."""
        short = [step for step in steps if len(step[0]) <= self._frames]
        started = [
            (count, self._captured[len(batch)].start(self._padded(batch)))
            for count, batch in buckets(short, self._sizes)
        ]
        rows = iter([row for count, wait in started for row in wait()[0][:count]])
        return [
            next(rows)[: len(tail)] if len(tail) <= self._frames else self._on_cpu(tail, real)
            for tail, real in steps
        ]


def batched_segmenter(
    networks: Networks, device: str, sizes: Sequence[int] = BUCKET_SIZES
) -> SegmenterNetwork:
    """A bundle's segmenter may have a shape that ours in torch lacks. The CPU can run any."""
    try:
        on_device = TorchSegmenter(networks, torch.device(device), sizes)
        on_device.require_agreement()
    except Exception as error:  # compilers and drivers fail in many ways
        log.warning("The segmenter runs on the CPU, since it failed on the device: %r", error)
        return OnnxSegmenter(networks)
    batcher = Batcher(on_device, BATCH_WAIT_S, sizes[-1])
    return lambda features, valid: batcher((features, valid))
