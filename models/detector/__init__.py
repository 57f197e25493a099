"""Training a detector: a lean anchor-free network, or the YOLOv2 of the citrus paper."""
