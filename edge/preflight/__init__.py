"""The checks before a flight."""
