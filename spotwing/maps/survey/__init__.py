"""Pictures of a field, placed on the ground and classed by a model."""
