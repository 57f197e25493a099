"""Trained models into bundles."""
