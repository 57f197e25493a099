"""Folders that a sprayer's terminal imports from a memory card, within its size limit."""

import math
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import shapely

from edge.files import MB
from spotwing.maps.exports.isoxml import write_task
from spotwing.maps.exports.layers import STATE_MASK, Batch, in_degrees, prescription_layer
from spotwing.maps.exports.rasters import write_rates
from spotwing.maps.exports.vectors import write_layer
from spotwing.maps.prescription import MOST_CELLS, PrescriptionGrid

LARGEST_BYTES = 10_000_000  # of any one file

Fields = Sequence[shapely.Polygon]


class Terminal(NamedTuple):
    folder: str
    most_cells: int
    write: Callable[[Path, PrescriptionGrid, float, Fields], None]


def write_terminal(
    out: Path,
    terminal: Terminal,
    prescribe: Callable[[float, int], PrescriptionGrid],
    cell_m: float,
    rate_l_ha: float,
    fields: Fields,
) -> PrescriptionGrid:
    """Write the finest prescription that fits, and return it."""
    folder = out / terminal.folder
    while True:
        grid = prescribe(cell_m, terminal.most_cells)
        terminal.write(folder, grid, rate_l_ha, fields)
        sizes = [path.stat().st_size for path in folder.rglob("prescription.*")]
        if (largest := max(sizes, default=0)) <= LARGEST_BYTES:
            return grid
        shutil.rmtree(folder)
        cell_m = grid.cell_m * math.ceil(math.sqrt(largest / LARGEST_BYTES))


def _write_agras(folder: Path, grid: PrescriptionGrid, rate_l_ha: float, fields: Fields) -> None:
    (folder / "Rx").mkdir(parents=True)
    write_rates(folder / "Rx" / "prescription.tiff", grid, rate_l_ha, packed=False)
    if fields:
        (folder / "Shapefile").mkdir()
        boundary = Batch(in_degrees(np.array(fields), grid.local_frame), {"name": "field"})
        write_layer(folder / "Shapefile" / "boundary", [boundary], [".shp"])


def _write_shapefile(folder: Path, grid: PrescriptionGrid, rate_l_ha: float, fields: Fields) -> None:
    folder.mkdir()
    # One product goes on every class, and each column widens every row.
    plain = grid._replace(codes=grid.codes & STATE_MASK, classes=())
    layer = (
        Batch(batch.polygons, {name: batch.values[name] for name in ("rate_l_ha", "state")})
        for batch in prescription_layer(plain, rate_l_ha, "")
    )
    write_layer(folder / "prescription", layer, [".shp"])


TERMINALS = {
    "agras": Terminal("DJI", (LARGEST_BYTES - MB // 8) // 4, _write_agras),
    "shapefile": Terminal("Rx", MOST_CELLS, _write_shapefile),
    "isoxml": Terminal("TASKDATA", LARGEST_BYTES, write_task),
}
