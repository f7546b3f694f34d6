"""Builds a detector's TensorRT engine, once for each graph, GPU and version."""

import hashlib
from collections.abc import Sequence
from typing import Any

import onnx
from onnx import helper

from aratlive.models.errors import SetupError
from aratlive.models.folders import cache_dir, private_draft
from aratlive.models.runtime.nvidia import gpu_name

INPUT_NAME = "normalised"


def from_normalised(graph: bytes) -> bytes:
    """Our crop kernel gives the network's own range and precision, so the cast and the scaling go."""
    model = onnx.load_from_string(graph)
    nodes = model.graph.node
    first_layer = next(index for index, node in enumerate(nodes) if node.op_type in ("Conv", "Pad"))
    turn = helper.make_node("Transpose", [INPUT_NAME], [nodes[first_layer].input[0]], perm=[0, 3, 1, 2])
    model.graph.input[0].name = INPUT_NAME
    model.graph.input[0].type.tensor_type.elem_type = helper.get_node_attr_value(nodes[0], "to")
    del nodes[:first_layer]
    nodes.insert(0, turn)
    return bytes(model.SerializeToString())


def build_plan(trt: Any, graph: bytes, sizes: Sequence[int]) -> bytes:
    """`trt` is the library. Each batch size has a profile of its own, in order."""
    logger = trt.Logger(trt.Logger.ERROR)
    builder = trt.Builder(logger)
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, logger)
    if not parser.parse(from_normalised(graph)):
        raise SetupError(f"TensorRT cannot read a detector: {parser.get_error(0)}")
    config = builder.create_builder_config()
    config.clear_flag(trt.BuilderFlag.TF32)  # or fp32 would round as coarsely as fp16
    for size in sizes:
        profile, shape = builder.create_optimization_profile(), [size, *network.get_input(0).shape[1:]]
        profile.set_shape(INPUT_NAME, shape, shape, shape)
        config.add_optimization_profile(profile)
    if (plan := builder.build_serialized_network(network, config)) is None:
        raise SetupError("TensorRT could not build a detector's engine. Its own message is above.")
    return bytes(plan)


def cached_plan(trt: Any, graph: bytes, sizes: Sequence[int]) -> bytes:
    circumstances = repr((list(sizes), gpu_name(), trt.__version__)).encode()
    path = cache_dir() / "engines" / f"{hashlib.sha256(graph + circumstances).hexdigest()[:16]}.plan"
    if not path.exists():
        plan = build_plan(trt, graph, sizes)
        path.parent.mkdir(parents=True, exist_ok=True)
        with private_draft(path) as draft:
            draft.write_bytes(plan)
    return path.read_bytes()
