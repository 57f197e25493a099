"""Spray decisions: pure functions of state, with no I/O and no clock."""
