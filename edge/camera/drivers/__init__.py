"""One file for each kind of live camera."""
