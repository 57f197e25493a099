"""Setting up a device: rig files from presets, the files that follow from them, and its speed."""
