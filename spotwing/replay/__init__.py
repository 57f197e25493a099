"""A logged flight decided again, as it was or with something changed."""
