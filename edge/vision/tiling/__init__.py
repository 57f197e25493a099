"""Pictures as overlapping tiles at a model's own scale."""
