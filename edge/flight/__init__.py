"""The rig file, and the control and vision steps that make a flight."""
