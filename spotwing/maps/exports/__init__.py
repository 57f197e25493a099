"""Maps as files that other software and terminals open. All are in WGS 84."""
