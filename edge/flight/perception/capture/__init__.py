"""Saves frames in flight, for calibration, replay and training, and small pictures for the report."""
