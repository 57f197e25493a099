"""Pixels into findings."""
