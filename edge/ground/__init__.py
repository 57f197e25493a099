"""Findings onto the ground."""
