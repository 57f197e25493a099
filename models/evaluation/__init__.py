"""Metrics, measured through the runtime."""
