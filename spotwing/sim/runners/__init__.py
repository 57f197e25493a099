"""The ways to fly a scenario: on a virtual clock, in real time, or with a real autopilot."""
