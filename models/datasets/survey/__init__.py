"""Labelled orthomosaics."""
