"""Converts MediaPipe's TFLite networks to ONNX graphs that take a batch of RGB crops as bytes.

TFLite keeps pictures as NHWC. Here every four-axis tensor is NCHW, and is turned back only where
the order of its elements matters: before a reshape, and at an output.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
import tflite
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from aratlive.models.errors import SetupError

INPUT_NAME = "crops"
_TO_NCHW, _TO_NHWC = [0, 3, 1, 2], [0, 2, 3, 1]
_DTYPES = {
    tflite.TensorType.FLOAT32: np.float32,
    tflite.TensorType.FLOAT16: np.float16,
    tflite.TensorType.INT32: np.int32,
}


def convert(
    flatbuffer: bytes, outputs: Mapping[str, str], input_range: tuple[float, float], half: bool
) -> onnx.ModelProto:
    """Keeps what `outputs` (our name: TFLite's name) needs. Outputs are float32 even when `half`."""
    return _Converter(flatbuffer, half).build(outputs, input_range)


def _options(operator: Any, kind: Any) -> Any:
    table, options = operator.BuiltinOptions(), kind()
    options.Init(table.Bytes, table.Pos)
    return options


def _densify(values: NDArray[Any], tensor: Any) -> NDArray[Any]:
    """Expands weights stored as compressed rows along their last axis."""
    sparsity = tensor.Sparsity()
    last_axis = sparsity.DimMetadata(sparsity.DimMetadataLength() - 1)
    vectors = {1: tflite.Int32Vector, 2: tflite.Uint16Vector, 3: tflite.Uint8Vector}

    def read(kind: int, table: Any) -> NDArray[np.int64]:
        vector = vectors[kind]()
        vector.Init(table.Bytes, table.Pos)
        return np.asarray(vector.ValuesAsNumpy(), np.int64)

    row_starts = read(last_axis.ArraySegmentsType(), last_axis.ArraySegments())
    columns = read(last_axis.ArrayIndicesType(), last_axis.ArrayIndices())
    shape = tensor.ShapeAsNumpy()
    dense = np.zeros((len(row_starts) - 1, shape[-1]), values.dtype)
    dense[np.repeat(np.arange(len(dense)), np.diff(row_starts)), columns] = values
    return dense.reshape(shape)


class _Converter:
    def __init__(self, flatbuffer: bytes, half: bool) -> None:
        self.model = tflite.Model.GetRootAsModel(flatbuffer, 0)
        self.graph = self.model.Subgraphs(0)
        self.dtype = np.dtype(np.float16 if half else np.float32)
        operators = [self.graph.Operators(i) for i in range(self.graph.OperatorsLength())]
        self.producers = {operator.Outputs(0): operator for operator in operators}
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[onnx.TensorProto] = []
        self.converted: dict[int, str] = {}

    def build(self, outputs: Mapping[str, str], input_range: tuple[float, float]) -> onnx.ModelProto:
        low, high = input_range
        source = self.graph.Inputs(0)
        value = self.node("Cast", [INPUT_NAME], to=helper.np_dtype_to_tensor_dtype(self.dtype))
        value = self.node("Transpose", [value], perm=_TO_NCHW)
        value = self.node("Mul", [value, self.floats((high - low) / 255)])
        self.converted[source] = self.node("Add", [value, self.floats(low)]) if low else value

        indices = {self.graph.Tensors(i).Name().decode(): i for i in range(self.graph.TensorsLength())}
        needed = self.ancestors([indices[name] for name in outputs.values()])
        for index, operator in self.producers.items():
            if index in needed and not self.is_constant(index):
                self.converted[index] = self.operator(operator)
        declared = []
        for name, tflite_name in outputs.items():
            index = indices[tflite_name]
            self.nodes.append(helper.make_node("Cast", [self.nhwc(index)], [name], to=TensorProto.FLOAT))
            declared.append(self.declare(name, TensorProto.FLOAT, index))
        crops = self.declare(INPUT_NAME, TensorProto.UINT8, source)
        graph = helper.make_graph(self.nodes, "detector", [crops], declared, self.weights)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)

    def declare(self, name: str, element_type: int, index: int) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(name, element_type, ["batch", *self.shape(index)[1:]])

    def ancestors(self, pending: list[int]) -> set[int]:
        found: set[int] = set()
        while pending:
            index = pending.pop()
            if index not in found and index in self.producers:
                found.add(index)
                pending += self.producers[index].InputsAsNumpy().tolist()
        return found

    def kind(self, operator: Any) -> str:
        return str(tflite.opcode2name(self.model.OperatorCodes(operator.OpcodeIndex()).BuiltinCode()))

    def shape(self, index: int) -> list[int]:
        return [int(size) for size in self.graph.Tensors(index).ShapeAsNumpy()]

    def is_constant(self, index: int) -> bool:
        return self.kind(self.producers[index]) in ("DEQUANTIZE", "DENSIFY")

    def constant(self, index: int) -> NDArray[Any]:
        while index in self.producers:
            index = self.producers[index].Inputs(0)
        tensor = self.graph.Tensors(index)
        values = self.model.Buffers(tensor.Buffer()).DataAsNumpy().view(_DTYPES[tensor.Type()])
        return _densify(values, tensor) if tensor.Sparsity() else np.reshape(values, self.shape(index))

    def weight(self, values: NDArray[Any]) -> str:
        self.weights.append(numpy_helper.from_array(values, f"weight_{len(self.weights)}"))
        return self.weights[-1].name

    def floats(self, values: Any) -> str:
        return self.weight(np.asarray(values, self.dtype))

    def integers(self, values: Sequence[int]) -> str:
        return self.weight(np.asarray(values, np.int64))

    def node(self, kind: str, inputs: Sequence[str], **attributes: Any) -> str:
        output = f"{kind}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [output], **attributes))
        return output

    def nhwc(self, index: int) -> str:
        value = self.converted[index]
        return self.node("Transpose", [value], perm=_TO_NHWC) if len(self.shape(index)) == 4 else value

    def activate(self, value: str, options: Any) -> str:
        match options.FusedActivationFunction():
            case tflite.ActivationFunctionType.NONE:
                return value
            case tflite.ActivationFunctionType.RELU:
                return self.node("Relu", [value])
            case tflite.ActivationFunctionType.RELU6:
                return self.node("Clip", [value, self.floats(0), self.floats(6)])
            case other:
                raise SetupError(f"The detector uses TFLite activation {other}, which is not supported.")

    def window(self, operator: Any, options: Any, kernel: Sequence[int]) -> dict[str, Any]:
        """Attributes of a sliding window. TFLite puts the odd pixel of padding after the picture."""
        strides = [options.StrideH(), options.StrideW()]
        before, after = self.shape(operator.Inputs(0))[1:3], self.shape(operator.Outputs(0))[1:3]
        total = np.maximum((np.array(after) - 1) * strides + kernel - before, 0)
        pads = np.concatenate([total // 2, total - total // 2]).tolist()
        return {"kernel_shape": list(kernel), "strides": strides, "pads": pads}

    def convolution(self, operator: Any, depthwise: bool) -> str:
        source, kernel_index, bias_index = operator.InputsAsNumpy().tolist()
        options = _options(operator, tflite.DepthwiseConv2DOptions if depthwise else tflite.Conv2DOptions)
        kernel = self.constant(kernel_index).transpose([3, 0, 1, 2] if depthwise else _TO_NCHW)
        inputs = [self.converted[source], self.floats(kernel), self.floats(self.constant(bias_index))]
        group = self.shape(source)[3] if depthwise else 1
        value = self.node("Conv", inputs, group=group, **self.window(operator, options, kernel.shape[2:]))
        return self.activate(value, options)

    def operator(self, operator: Any) -> str:
        inputs = operator.InputsAsNumpy().tolist()
        value, shape = self.converted[inputs[0]], self.shape(operator.Outputs(0))
        match kind := self.kind(operator):
            case "CONV_2D" | "DEPTHWISE_CONV_2D":
                return self.convolution(operator, depthwise=kind == "DEPTHWISE_CONV_2D")
            case "ADD":
                total = self.node("Add", [value, self.converted[inputs[1]]])
                return self.activate(total, _options(operator, tflite.AddOptions))
            case "PRELU":
                return self.node("PRelu", [value, self.floats(self.constant(inputs[1]).reshape(-1, 1, 1))])
            case "MAX_POOL_2D":
                options = _options(operator, tflite.Pool2DOptions)
                window = self.window(operator, options, [options.FilterHeight(), options.FilterWidth()])
                return self.activate(self.node("MaxPool", [value], **window), options)
            case "PAD":
                pads = self.constant(inputs[1])[_TO_NCHW].T.ravel().tolist()
                return self.node("Pad", [value, self.integers(pads)])
            case "RESIZE_BILINEAR":
                scales = np.array([1, 1, *np.divide(shape[1:3], self.shape(inputs[0])[1:3])], np.float32)
                return self.node("Resize", [value, "", self.weight(scales)], mode="linear")
            case "DEPTH_TO_SPACE":
                block = _options(operator, tflite.DepthToSpaceOptions).BlockSize()
                return self.node("DepthToSpace", [value], blocksize=block, mode="DCR")
            case "RESHAPE" if len(shape) < 4:
                return self.node("Reshape", [self.nhwc(inputs[0]), self.integers([-1, *shape[1:]])])
            case "CONCATENATION" if len(shape) < 4:
                axis = _options(operator, tflite.ConcatenationOptions).Axis()
                return self.node("Concat", [self.converted[index] for index in inputs], axis=axis)
            case "MEAN":
                return self.node("Flatten", [self.node("GlobalAveragePool", [value])])
            case "FULLY_CONNECTED":
                weights = [self.floats(self.constant(index)) for index in inputs[1:]]
                product = self.node("Gemm", [value, *weights], transB=1)
                return self.activate(product, _options(operator, tflite.FullyConnectedOptions))
            case "LOGISTIC":
                return self.node("Sigmoid", [value])
            case _:
                raise SetupError(f"The detector uses TFLite operator {kind}, which is not supported.")
