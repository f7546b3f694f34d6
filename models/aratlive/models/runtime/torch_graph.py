"""Runs a converted detector's ONNX graph with torch operators."""

from collections.abc import Callable
from typing import Any

import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor
from torch.nn import functional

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


class TorchGraph:
    def __init__(self, graph: bytes, device: torch.device) -> None:
        definition = onnx.load_from_string(graph).graph
        weights = {weight.name: numpy_helper.to_array(weight) for weight in definition.initializer}
        self.crop_shape = [axis.dim_value for axis in definition.input[0].type.tensor_type.shape.dim[1:]]
        self._input = definition.input[0].name
        self._outputs = [output.name for output in definition.output]
        self._constants: dict[str, Any] = {"": None}
        self._steps = []
        for node in definition.node:
            for position, name in enumerate(node.input):
                if name in weights:
                    on_host = position >= _FIRST_HOST_INPUT.get(node.op_type, len(node.input))
                    value = weights[name]
                    self._constants[name] = value.tolist() if on_host else torch.tensor(value, device=device)
            attributes = {given.name: helper.get_attribute_value(given) for given in node.attribute}
            self._steps.append((_OPERATORS[node.op_type], list(node.input), attributes, node.output[0]))

    def __call__(self, crops: Tensor) -> dict[str, Tensor]:
        values = {**self._constants, self._input: crops}
        for operator, inputs, attributes, output in self._steps:
            values[output] = operator(*(values[name] for name in inputs), **attributes)
        return {name: values[name] for name in self._outputs}
