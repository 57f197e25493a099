"""Positions that were recorded apart from the pictures."""
