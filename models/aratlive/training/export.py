"""Exports torch networks to ONNX."""

import logging
import warnings
from collections.abc import Mapping
from typing import Any

import onnx
import torch
from onnx import numpy_helper
from onnxscript import ir, optimizer
from torch import Tensor, nn

from aratlive.models.arrays import Floats
from aratlive.models.experts.skeleton_clips import CHANNELS, CLIP_FRAMES, NODES
from aratlive.models.perception.landmarks import HAND_POINTS
from aratlive.models.perception.objects.crops import CROP_PX
from aratlive.models.phases.features import FEATURE_COUNT
from aratlive.models.runtime.bundle import WindowLayout
from aratlive.models.state.imputer import WINDOW_FRAMES


def export_segmenter(model: nn.Module, layout: WindowLayout) -> bytes:
    example = {
        "features": torch.zeros(1, 5, layout.stride, FEATURE_COUNT),
        "valid": torch.ones(1, 5, layout.stride),
    }
    return export_network(model, example, dynamic_shapes=[{1: torch.export.Dim.DYNAMIC}] * 2, optimize=False)


def export_expert(model: nn.Module, inputs: Mapping[str, Floats]) -> bytes:
    """For batches of any size. It is left unoptimised, which keeps each weight's name for fine-tuning."""
    example = {name: torch.zeros(3, *values.shape[1:]) for name, values in inputs.items()}
    any_batch = [{0: torch.export.Dim.DYNAMIC}] * len(example)
    return export_network(
        model, example, dynamic_shapes=any_batch, output_names=model.outputs, optimize=False
    )


def export_ctr_gcn(model: nn.Module) -> bytes:
    return export_network(model, {"clips": torch.zeros(1, CLIP_FRAMES, NODES, CHANNELS)})


def export_crop_network(model: nn.Module, channels: int) -> bytes:
    return export_network(model, {"crops": torch.zeros(1, CROP_PX, CROP_PX, channels, dtype=torch.uint8)})


def export_imputer(model: nn.Module) -> bytes:
    example = {"lines_m": torch.zeros(1, HAND_POINTS, WINDOW_FRAMES, 3), "seen": torch.ones(1, WINDOW_FRAMES)}
    return export_network(model, example)


def export_network(model: nn.Module, example: Mapping[str, Tensor], **options: Any) -> bytes:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    options.setdefault("output_names", ["output"])
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            model.eval(), tuple(example.values()), input_names=list(example), verbose=False, **options
        )
    assert program is not None
    return serialised(program.model)


def serialised(model: ir.Model) -> bytes:
    """TensorRT needs axes to be constants, and has no sequences. Weights are not folded, and keep their
    names."""
    weights = set(model.graph.initializers.values())
    optimizer.fold_constants(model, should_fold=lambda node: False if weights & set(node.inputs) else None)
    optimizer.remove_unused_nodes(model)
    exported = ir.to_proto(model)
    # The exporter's notes hold stack traces, with the paths of the machine that trained the model.
    graph: Any = exported.graph
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        del part.metadata_props[:]
    return bytes(exported.SerializeToString())


def saved_weights(graph: bytes, model: nn.Module) -> dict[str, Tensor]:
    """Those of the model's that an export holds. It keeps their names, so a bundle needs no second copy."""
    saved = {weight.name: weight for weight in onnx.load_from_string(graph).graph.initializer}
    return {
        name: torch.tensor(numpy_helper.to_array(saved[name])) for name in model.state_dict() if name in saved
    }
