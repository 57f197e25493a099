"""Ground maps made by hand."""

import numpy as np

from edge.ground.local_frame import LocalFrame
from edge.ground.weed_map import FIRST_PRODUCT, LOOKED, SEEN, Marks
from spotwing.maps.ground import GroundMap

FRAME = LocalFrame(-33.5, -60.25)


def ground_with(window, weeds, products=(), classes=("grass", "broadleaf"), local_frame=FRAME, cell_m=0.05):
    """Return a map that is seen all over the window. `weeds` gives class bits by row and column."""
    ground = GroundMap(local_frame, cell_m, classes, products)
    rows, columns = np.mgrid[: window.height, : window.width]
    flags = np.full(rows.shape, LOOKED | SEEN)
    for (row, column), bits in weeds.items():
        flags[row - window.row, column - window.column] |= bits * FIRST_PRODUCT
    ground.mark(Marks(rows.ravel() + window.row, columns.ravel() + window.column, flags.ravel()))
    return ground
