"""Unlabelled photos and a few answers → model-labelled masks → a bundle."""
