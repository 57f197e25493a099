"""A flight log as one HTML page."""
