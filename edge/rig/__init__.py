"""The rig's schema and file, its geometry, and the site and prescription that it names."""
