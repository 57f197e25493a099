"""The flight log."""
