"""Polygons in metres that say where spray may land, and where it is prescribed."""
