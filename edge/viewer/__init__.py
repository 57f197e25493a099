"""The map viewer's script and style. The status page serves them, and every other page holds a copy."""

from pathlib import Path

FOLDER = Path(__file__).parent
SCRIPTS = ("layers.js", "viewer.js")
