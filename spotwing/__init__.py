"""Spotwing: spot spraying from a drone."""
