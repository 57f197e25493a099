"""A trained segmenter as a bundle."""
