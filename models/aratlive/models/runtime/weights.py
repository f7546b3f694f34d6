"""Reads a graph's weights. The `onnx` package would add a fifth to a server's start-up."""

from typing import Any

import numpy as np
from google.protobuf.empty_pb2 import Empty
from google.protobuf.unknown_fields import UnknownFieldSet

from aratlive.models.arrays import Floats

# Field numbers in onnx.proto: of a model, a graph and a tensor.
_GRAPH, _INITIALIZER, _DIMS, _DATA_TYPE, _NAME, _RAW_DATA = 7, 5, 1, 2, 8, 9
_FLOAT = 1


def _values(message: bytes, number: int) -> list[Any]:
    fields: Any = UnknownFieldSet(Empty.FromString(message))
    return [field.data for field in fields if field.field_number == number]


def weights_of(model: bytes) -> dict[str, Floats]:
    """Those in fp32, by name."""
    weights: dict[str, Floats] = {}
    for tensor in _values(_values(model, _GRAPH)[0], _INITIALIZER):
        if _values(tensor, _DATA_TYPE) == [_FLOAT]:
            (name,), (data,) = _values(tensor, _NAME), _values(tensor, _RAW_DATA)
            weights[name.decode()] = np.frombuffer(data, "<f4").reshape(_values(tensor, _DIMS))
    return weights
