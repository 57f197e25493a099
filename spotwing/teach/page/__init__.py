"""The page on which the questions are answered."""
