"""Readers for labelled data as users have it."""
