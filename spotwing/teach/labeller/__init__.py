"""Spreads a few answers over every plant of the photos."""
