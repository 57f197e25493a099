"""Commands that make, run and measure models."""
