"""From a survey or a flight log to weed, prescription and as-applied maps, and spray missions."""
