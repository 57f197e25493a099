"""A mission that flies the boom over the weed patches only."""
