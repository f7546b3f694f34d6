"""Exports our torch networks to ONNX, for one example at a time."""

import logging
import warnings
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from aratlive.models.landmarks import HAND_POINTS
from aratlive.models.motion.imputer import WINDOW_FRAMES
from aratlive.models.objects.spotter import CROP_PX
from aratlive.models.phases.features import FEATURE_COUNT
from aratlive.models.phases.stream import WindowLayout
from aratlive.models.scoring.tokens import SCORED_PHASES, SOURCE_WIDTHS, to_arrays

TOKEN_INPUTS = ("present", *SOURCE_WIDTHS)


def export_segmenter(model: nn.Module, layout: WindowLayout) -> bytes:
    example = (torch.zeros(1, 5, layout.stride, FEATURE_COUNT), torch.ones(1, 5, layout.stride))
    any_length = {1: torch.export.Dim.DYNAMIC}
    return _export(model, example, ("features", "valid"), (any_length, any_length))


def export_expert(model: nn.Module) -> bytes:
    arrays = to_arrays([{} for _ in SCORED_PHASES])
    return _export(
        model, tuple(torch.from_numpy(arrays[name])[None] for name in TOKEN_INPUTS), TOKEN_INPUTS, None
    )


def export_crop_network(model: nn.Module, channels: int) -> bytes:
    return _export(model, (torch.zeros(1, CROP_PX, CROP_PX, channels, dtype=torch.uint8),), ("crops",), None)


def export_imputer(model: nn.Module) -> bytes:
    example = (torch.zeros(1, HAND_POINTS, WINDOW_FRAMES, 3), torch.ones(1, WINDOW_FRAMES))
    return _export(model, example, ("lines_m", "seen"), None)


def _export(model: nn.Module, example: tuple[Tensor, ...], names: Sequence[str], shapes: Any) -> bytes:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            model.eval(),
            example,
            input_names=names,
            output_names=["output"],
            dynamic_shapes=shapes,
            verbose=False,
        )
    assert program is not None
    exported = program.model_proto
    # The exporter's notes hold stack traces, with the paths of the machine that trained the model.
    graph: Any = exported.graph
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        del part.metadata_props[:]
    return bytes(exported.SerializeToString())
