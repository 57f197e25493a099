"""Detectors, trained here or imported: decoding their graphs, and joining boxes across tiles."""
