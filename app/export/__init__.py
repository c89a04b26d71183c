"""Tree models as ONNX. Only `graph` needs the optional `onnx` package."""
