"""Rewrites the layers of a graph that bear it to run in eight bits, which a CPU does twice as fast."""

from collections.abc import Mapping

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import helper, numpy_helper

Ranges = Mapping[str, tuple[float, float]]  # by tensor: its lowest and highest value

_LEVELS = 255
_MOST_WEIGHT = 64  # not 127: a CPU without VNNI adds two products in 16 bits, which must not overflow


def quantised(exact: bytes, ranges: Ranges) -> bytes:
    """Each tensor in `ranges` is rounded to 256 levels, and so are the weights of a convolution between two
    of them. ONNX Runtime turns that pattern into its integer kernels."""
    model = onnx.load_from_string(exact)
    graph = model.graph
    weights = {weight.name: numpy_helper.to_array(weight) for weight in graph.initializer}
    clipped = {node.input[0]: node.output[0] for node in graph.node if node.op_type == "Clip"}
    nodes: list[onnx.NodeProto] = []

    def constant(values: ArrayLike, dtype: type) -> str:
        name = f"constant_{len(weights)}"
        weights[name] = np.asarray(values, dtype)
        return name

    def step_of(tensor: str) -> float:
        low, high = ranges[tensor]
        return (high - low) / _LEVELS

    def in_integers(name: str, steps: np.ndarray, dtype: type) -> str:
        """With a step for each output channel."""
        levels = np.round(weights[name].T / steps).T
        zeros = constant(np.zeros(len(steps)), dtype)
        inputs = [constant(levels, dtype), constant(steps, np.float32), zeros]
        nodes.append(helper.make_node("DequantizeLinear", inputs, [f"{name}_rounded"], axis=0))
        return f"{name}_rounded"

    for node in graph.node:
        result = node.output[0]
        if node.op_type == "Conv" and node.input[0] in ranges and clipped.get(result, result) in ranges:
            source, kernel, bias = node.input
            steps = np.maximum(np.abs(weights[kernel]).max(axis=(1, 2, 3)), 1e-4) / _MOST_WEIGHT
            node.input[1] = in_integers(kernel, steps, np.int8)
            node.input[2] = in_integers(bias, steps * step_of(source), np.int32)
        nodes.append(node)
        if result in ranges:
            zero = round(-ranges[result][0] / step_of(result))
            scaling = [constant(step_of(result), np.float32), constant(zero, np.uint8)]
            node.output[0] = f"{result}_exact"
            nodes.append(helper.make_node("QuantizeLinear", [node.output[0], *scaling], [f"{result}_levels"]))
            nodes.append(helper.make_node("DequantizeLinear", [f"{result}_levels", *scaling], [result]))

    used = {name for node in nodes for name in node.input}
    kept = [numpy_helper.from_array(values, name) for name, values in weights.items() if name in used]
    rewritten = helper.make_graph(nodes, graph.name, graph.input, graph.output, kept)
    model = helper.make_model(rewritten, opset_imports=model.opset_import, ir_version=model.ir_version)
    return bytes(model.SerializeToString())
