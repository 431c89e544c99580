"""ONNX graphs from one float32 matrix to scores. Only this package imports onnx and onnxruntime."""
