"""A flight's two processes, control and perception, and what joins them."""
