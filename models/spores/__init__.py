"""Spores: the back-propagation network and what it learns from."""
