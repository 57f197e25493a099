"""Models that give a whole picture one class."""
