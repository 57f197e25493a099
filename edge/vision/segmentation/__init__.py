"""Models that class every pixel."""
