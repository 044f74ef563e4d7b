"""Whole ONNX models on Kiln and on ONNX Runtime."""
