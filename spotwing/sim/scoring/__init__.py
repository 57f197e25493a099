"""A simulated flight against the truth."""
