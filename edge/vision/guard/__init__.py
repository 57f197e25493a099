"""The guard: whether the plants of the last few metres are those of the field that a model learnt."""
