"""Everything that a user may say about a map."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from edge.rig.schema import Rig
from spotwing.maps.survey.geotags import Given

CELL_M = 0.25
TERMINAL_CELL_M = 0.5


@dataclass(frozen=True)
class MapRequest:
    source: Path
    out: Path
    model: str | None = None
    weeds: tuple[str, ...] = ()
    threshold: float | None = None
    given: Given = Given()  # noqa: RUF009
    tlog: Path | None = None
    start: float | datetime | None = None  # of the first picture: a moment, or seconds into the .tlog
    position_error_m: float | None = None
    rig: Rig | None = None
    boundary: Path | None = None
    no_spray: tuple[Path, ...] = ()
    no_spray_buffer_m: float | None = None
    cell_m: float | None = None
    buffer_m: float = 0.15
    rate_l_ha: float | None = None
    terminals: tuple[str, ...] = ()
    home: tuple[float, float] | None = None
    threads: int = 1
    memory_mb: int | None = None
    provider: str | None = None

    @property
    def prescription_cell_m(self) -> float:
        return self.cell_m or (TERMINAL_CELL_M if self.terminals else CELL_M)
