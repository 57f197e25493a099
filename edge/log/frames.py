"""Frames saved in a flight's folder."""

from pathlib import Path

from edge.log.records import Look

FOLDER = "frames"


def frame_path(flight: Path, look: Look) -> Path:
    """Return where this look's frame is, if it was saved. The time is there because numbers restart with vision."""
    return flight / FOLDER / f"{round(1000 * look.exposed_s):010d}-{look.number:06d}.jpg"
