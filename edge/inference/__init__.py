"""Runs a graph: one small protocol, and a file for each backend."""
