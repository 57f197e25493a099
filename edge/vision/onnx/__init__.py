"""Networks that run in ONNX Runtime: the session, and one decoder per task."""
