"""Commands that rehearse, review and map a field."""
