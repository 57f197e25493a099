"""Spores in micrographs: outlines, measurements and classes. Needs the [spores] extra."""
