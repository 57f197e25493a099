"""The weed network and its guard as graphs and bundles."""
