"""The networks that class every pixel, and their recipes."""
