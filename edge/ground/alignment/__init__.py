"""Corrects the aim in flight: the camera and the ground from overlapping frames, and the wind from the lean."""
