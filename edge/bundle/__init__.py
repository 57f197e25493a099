"""The model file format and the built-in bundles."""
