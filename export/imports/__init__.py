"""Users' own ONNX files as bundles. The graph is kept as it is, so this needs only the base install."""
