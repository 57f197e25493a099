"""Saves frames in flight, for calibration, replay and training."""
