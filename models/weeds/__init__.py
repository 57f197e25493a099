"""The weed network that every field model starts from, its training, and the guard against other crops."""
