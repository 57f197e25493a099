"""Checks a survey against itself where its pictures overlap, and corrects their places."""
