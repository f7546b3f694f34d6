"""Running ONNX networks on a CPU or GPU."""
