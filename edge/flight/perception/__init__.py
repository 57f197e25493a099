"""The perception process: frames in, findings on the ground out."""
