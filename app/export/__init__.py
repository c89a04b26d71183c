"""Tree models as ONNX. This needs the optional `onnx` package."""
