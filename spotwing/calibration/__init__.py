"""Measures the lens, the mount and the delays, and writes them into the rig file."""
