"""Labelled photos into a segmenter bundle."""

from export.segmenter.bundling import train_bundle

__all__ = ["train_bundle"]
