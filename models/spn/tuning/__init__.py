"""Discriminative tuning of the SPN."""
