"""A model run over files: finding them, sharing the cores, and writing what was found."""
