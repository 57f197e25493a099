"""Leaf diseases: a stack of frozen backbones, and the small network distilled from it."""
