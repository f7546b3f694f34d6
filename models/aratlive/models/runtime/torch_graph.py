"""Runs a converted detector's ONNX graph with torch operators."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor
from torch.nn import functional

from aratlive.kernels.blocks import Block

_DTYPES = {TensorProto.FLOAT: torch.float32, TensorProto.FLOAT16: torch.float16}
# Inputs from this position on are shapes or bounds. As Python numbers they cost no device read.
_FIRST_HOST_INPUT = {"Reshape": 1, "Pad": 1, "Clip": 1, "Resize": 1}


def _pad(x: Tensor, pads: list[int], value: float = 0.0) -> Tensor:
    """ONNX lists every axis's start and then every end; torch lists pairs from the last axis back."""
    axes = len(pads) // 2
    pairs = [pad for axis in reversed(range(axes)) for pad in (pads[axis], pads[axes + axis])]
    return functional.pad(x, pairs, value=value) if any(pads) else x


def _conv(x: Tensor, kernel: Tensor, bias: Tensor, *, pads: list[int], **given: Any) -> Tensor:
    if pads[:2] != pads[2:]:
        x, pads = _pad(x, pads), [0, 0]
    return functional.conv2d(x, kernel, bias, given["strides"], pads[:2], groups=given["group"])


def _depth_to_space(x: Tensor, *, blocksize: int, mode: bytes) -> Tensor:
    batch, _, height, width = x.shape
    blocks = x.reshape(batch, blocksize, blocksize, -1, height, width).permute(0, 3, 4, 1, 5, 2)
    return blocks.reshape(batch, -1, height * blocksize, width * blocksize)


_OPERATORS: dict[str, Callable[..., Tensor]] = {
    "Add": torch.add,
    "Cast": lambda x, to: x.to(_DTYPES[to]),
    "Clip": torch.clamp,
    "Concat": lambda *parts, axis: torch.cat(parts, axis),
    "Conv": _conv,
    "DepthToSpace": _depth_to_space,
    "Flatten": lambda x: x.flatten(1),
    "Gemm": lambda x, weight, bias, transB: functional.linear(x, weight, bias),
    "GlobalAveragePool": lambda x: x.mean((2, 3), keepdim=True),
    "MaxPool": lambda x, kernel_shape, strides, pads: functional.max_pool2d(
        _pad(x, pads, -torch.inf), kernel_shape, strides
    ),
    "Mul": torch.mul,
    "Pad": _pad,
    "PRelu": lambda x, slope: functional.prelu(x, slope.flatten()),
    "Relu": torch.relu,
    "Reshape": torch.reshape,
    "Resize": lambda x, _, scales, mode: functional.interpolate(x, scale_factor=scales[2:], mode="bilinear"),
    "Sigmoid": torch.sigmoid,
    "Transpose": lambda x, perm: x.permute(perm),
}


@dataclass(frozen=True)
class _Step:
    kind: str
    inputs: list[str]
    attributes: dict[str, Any]
    output: str


class TorchGraph:
    """With `run_block`, each depthwise convolution, the pointwise one after it and its residual are one
    call."""

    def __init__(
        self, graph: bytes, device: torch.device, run_block: Callable[..., Tensor] | None = None
    ) -> None:
        definition = onnx.load_from_string(graph).graph
        weights = {weight.name: numpy_helper.to_array(weight) for weight in definition.initializer}
        self.crop_shape = [axis.dim_value for axis in definition.input[0].type.tensor_type.shape.dim[1:]]
        self._input = definition.input[0].name
        self._outputs = [output.name for output in definition.output]
        self._constants: dict[str, Any] = {"": None}
        self._operators = _OPERATORS | ({"Block": run_block} if run_block else {})
        self.steps = []
        for node in definition.node:
            for position, name in enumerate(node.input):
                if name in weights:
                    on_host = position >= _FIRST_HOST_INPUT.get(node.op_type, len(node.input))
                    value = weights[name]
                    self._constants[name] = value.tolist() if on_host else _on_device(value, device)
            attributes = {given.name: helper.get_attribute_value(given) for given in node.attribute}
            self.steps.append(_Step(node.op_type, list(node.input), attributes, node.output[0]))
        # The graph begins by casting, turning and scaling its bytes.
        self._first_layer = next(i for i, step in enumerate(self.steps) if step.kind in ("Conv", "Pad"))
        for step in list(self.steps) if run_block else ():
            if step.kind == "Conv" and step.attributes["group"] > 1:
                self._fuse(step)

    def _only_reader(self, step: _Step, *kinds: str) -> _Step | None:
        readers = [other for other in self.steps if step.output in other.inputs]
        return readers[0] if len(readers) == 1 and readers[0].kind in kinds else None

    def _fuse(self, depthwise: _Step) -> None:
        activation = self._only_reader(depthwise, "Clip", "Relu")
        pointwise = self._only_reader(activation or depthwise, "Conv")
        if (
            pointwise is None
            or pointwise.attributes["kernel_shape"] + pointwise.attributes["strides"] != [1] * 4
        ):
            return
        limits = [0.0, math.inf] if activation else [-math.inf, math.inf]
        if activation and activation.kind == "Clip":
            limits = [self._constants[name] for name in activation.inputs[1:]]
        (kernel, bias), (mix, mix_bias) = (
            [self._constants[n] for n in s.inputs[1:]] for s in (depthwise, pointwise)
        )
        self._constants[name := f"block_{depthwise.output}"] = Block(
            kernel[:, 0].permute(1, 2, 0).contiguous(),
            bias,
            mix[..., 0, 0].T.contiguous(),
            mix_bias,
            depthwise.attributes["strides"][0],
            tuple(depthwise.attributes["pads"]),
            (limits[0], limits[1]),
        )
        add = self._only_reader(pointwise, "Add")
        residual = [other for other in add.inputs if other != pointwise.output] if add else []
        last = add or pointwise
        self.steps[self.steps.index(last)] = _Step(
            "Block", [depthwise.inputs[0], name, *residual], {}, last.output
        )
        self.steps = [step for step in self.steps if step not in (depthwise, activation, pointwise)]

    def __call__(self, crops: Tensor) -> dict[str, Tensor]:
        """Takes batch x height x width x RGB bytes."""
        return self._run(0, {self._input: crops})

    def from_normalised(self, crops: Tensor) -> dict[str, Tensor]:
        """Takes them already in the network's range and precision."""
        return self._run(
            self._first_layer, {self.steps[self._first_layer].inputs[0]: crops.permute(0, 3, 1, 2)}
        )

    def _run(self, first: int, given: dict[str, Tensor]) -> dict[str, Tensor]:
        values = self._constants | given
        last_reads = {name: step for step in self.steps for name in step.inputs}
        for step in self.steps[first:]:
            values[step.output] = self._operators[step.kind](
                *(values[n] for n in step.inputs), **step.attributes
            )
            for name in {name for name in step.inputs if last_reads[name] is step}:
                del values[name]  # or a captured graph would hold every activation at once
        return {name: values[name] for name in self._outputs}


def _on_device(values: Any, device: torch.device) -> Tensor:
    weight = torch.tensor(values, device=device)
    return weight.contiguous(memory_format=torch.channels_last) if weight.dim() == 4 else weight
