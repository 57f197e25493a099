"""The chart that a flight is mapped on, with its field and no-spray zones as cells."""

from functools import cached_property

import numpy as np
import shapely

from edge.ground.cell_set import CellSet
from edge.ground.local_frame import LocalFrame
from edge.ground.origin import Origin
from edge.ground.pose import Points
from edge.ground.zones.permitted import Zones
from edge.log.records import Anchor

NOWHERE = Anchor(0.0, 0.0, 0.0, None, None)  # stands in for one that is lost


class Chart:
    def __init__(self, anchor: Anchor, cell_m: float) -> None:
        self.local_frame, self.cell_m = LocalFrame(anchor.latitude_deg, anchor.longitude_deg), cell_m
        outlines = shapely.from_wkb([anchor.field, anchor.no_spray])
        shapes = (Origin(*self.local_frame).shape_in_degrees(shape) for shape in outlines)
        self.zones = Zones(*(shapely.make_valid(self.local_frame.shape_in_metres(shape)) for shape in shapes))

    def area_m2(self, cells: CellSet) -> float:
        return cells.count * self.cell_m**2

    def permitted(self, cells: CellSet) -> CellSet:
        return self.in_field(cells) - self.no_spray

    def in_field(self, cells: CellSet) -> CellSet:
        return cells if self.zones.field is None else cells & self._field

    @cached_property
    def no_spray(self) -> CellSet:
        return CellSet.of_shape(self.zones.no_spray, self.cell_m)

    @cached_property
    def _field(self) -> CellSet:
        return CellSet.of_shape(self.zones.field, self.cell_m)

    def shifts(self, origin: Origin, places: Points) -> Points:
        """Return what puts points around these on the chart, in whole cells, so that spray and weeds move alike."""
        near, which = np.unique(np.round(places / 5.0) * 5.0, return_inverse=True)  # it hardly changes over 5 m
        north_m, east_m = self.local_frame.to_metres(*origin.to_degrees(near.real, near.imag))
        return (np.round((north_m + 1j * east_m - near) / self.cell_m) * self.cell_m)[which]
