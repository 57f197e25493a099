"""GeoTIFFs with world files: the states of the ground, and rates."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio.windows import Window as FileWindow

from edge.ground.local_frame import LocalFrame
from spotwing.maps.exports.layers import COLOURS, state_name
from spotwing.maps.ground import STATE_BITS, TILE, Cells, CellState, CellWindow, GroundMap
from spotwing.maps.prescription import PrescriptionGrid

PACKED = {"tiled": True, "blockxsize": TILE, "blockysize": TILE, "compress": "deflate", "zlevel": 1}
LARGEST_WHOLE = 500_000_000  # cells; a larger file leaves out its empty tiles, which only GDAL then reads


def write_states(path: Path, ground: GroundMap) -> None:
    window = ground.extent()
    names = {state.value: state_name(state, ground) for state in CellState if state}
    options = {
        "dtype": "uint8",
        "nodata": CellState.OUTSIDE.value,
        "sparse_ok": window.width * window.height > LARGEST_WHOLE,
        "photometric": "palette",
        **PACKED,
    }
    with _create(path, ground.local_frame, ground.cell_m, window, options) as file:
        file.write_colormap(1, {value: (*COLOURS[name], 255) for value, name in names.items()})
        file.update_tags(1, **{f"STATE_{value}": name for value, name in names.items()})
        _fill(file, window, ((tile, ground.states(tile)) for tile in ground.tiles()))


def write_rates(path: Path, grid: PrescriptionGrid, rate_l_ha: float, packed: bool = True) -> None:
    """Litres a hectare. No value means "no data", since terminals fill that with a default rate."""
    rates = ((tile, (codes >= 1 << STATE_BITS) * np.float32(rate_l_ha)) for tile, codes in grid.pieces())
    options = {"dtype": "float32", **(PACKED if packed else {})}
    with _create(path, grid.local_frame, grid.cell_m, grid.window, options) as file:
        file.units = ("L/ha",)
        _fill(file, grid.window, rates)


def _create(path: Path, local_frame: LocalFrame, cell_m: float, window: CellWindow, options: dict[str, Any]) -> Any:
    north, west = local_frame.to_degrees((window.row + window.height) * cell_m, window.column * cell_m)
    down, across = (cell_m / metres for metres in local_frame.metres_per_degree)
    # GDAL rounds its own world files to ten places, which moves the far side of a fine map by several cells.
    terms = (across, 0.0, 0.0, -down, west + across / 2, north - down / 2)
    path.with_suffix(".tfw").write_text("".join(f"{term:.15f}\n" for term in terms))
    transform = rasterio.Affine(across, 0.0, west, 0.0, -down, north)
    return rasterio.open(path, "w", "GTiff", window.width, window.height, 1, "EPSG:4326", transform, **options)


def _fill(file: Any, whole: CellWindow, pieces: Iterable[tuple[CellWindow, Cells]]) -> None:
    for tile, cells in pieces:
        top = whole.row + whole.height - tile.row - tile.height
        file.write(cells[::-1], 1, window=FileWindow(tile.column - whole.column, top, tile.width, tile.height))
