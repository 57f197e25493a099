"""A simulated field, aircraft and autopilot around the real flight code."""
