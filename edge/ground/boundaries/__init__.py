"""Field boundaries and no-spray zones from users' files. Shapes come back with x longitude and y latitude."""

from edge.ground.boundaries.fields import read_boundary, read_no_spray
from edge.ground.boundaries.formats import read_features

__all__ = ["read_boundary", "read_features", "read_no_spray"]
