"""Commands that set up and fly the vehicle."""
