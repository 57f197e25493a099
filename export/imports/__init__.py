"""Users' own ONNX files as bundles. All but int8 needs only the base install."""
