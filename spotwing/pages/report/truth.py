"""What the simulator leaves in a flight's folder: its scores, and the field as it truly was."""

import itertools
import json
import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from edge.errors import InputError
from edge.files import read_text
from edge.ground.cell_set import CellSet, keys_of
from edge.ground.grid import cells_of
from edge.ground.pose import Floats, Points
from spotwing.maps.flights import FlightMap
from spotwing.maps.flights.chart import NOWHERE
from spotwing.pages.mosaic import Mosaic

SCORES_NAME = "scores.json"  # as `sim --json` prints them
GROUND_NAME = "ground.jpg"
MISSED_NAME = "missed.png"  # true weeds left dry, on a transparent sheet with the same corners
CORNERS_NAME = "ground.json"  # corners_deg: latitude and longitude, clockwise from the top left


class TrueField(NamedTuple):
    folder: Path
    corners: Points  # on the map's chart

    def add_to(self, mosaic: Mosaic) -> None:
        """A strip goes in a piece at a time, since all of it would span far more pixels than it has."""
        with Image.open(self.folder / GROUND_NAME) as picture:
            rows = np.linspace(0, picture.height, max(picture.height // picture.width // 4, 1) + 1).astype(int)
            for top, bottom in itertools.pairwise(rows.tolist()):
                across, down = np.array([0, 1, 1, 0]), np.array([top, top, bottom, bottom]) / picture.height
                mosaic.add(picture.crop((0, top, picture.width, bottom)), self._places(across, down))

    def missed(self) -> tuple[CellSet, float]:
        """Return the true weeds that stayed dry, and the side of their cells."""
        with Image.open(self.folder / MISSED_NAME) as picture:
            rows, columns = np.nonzero(np.asarray(picture))
            places = self._places((columns + 0.5) / picture.width, (rows + 0.5) / picture.height)
            cell_m = (
                math.sqrt(2) * abs(complex(self.corners[1] - self.corners[0])) / picture.width
            )  # so none falls between pixels
        return CellSet.of_cells(keys_of(*cells_of(places, cell_m))), cell_m

    def _places(self, across: Floats, down: Floats) -> Points:
        top_left, top_right, _, bottom_left = self.corners
        return top_left + across * (top_right - top_left) + down * (bottom_left - top_left)


def scores_of(flight: FlightMap) -> dict[str, Any]:
    return _json(flight, SCORES_NAME) or {}


def true_field(flight: FlightMap) -> TrueField | None:
    if (place := _json(flight, CORNERS_NAME)) is None or flight.anchor is NOWHERE:
        return None
    north_m, east_m = flight.local_frame.to_metres(*np.array(place["corners_deg"]).T)
    return TrueField(flight.parts[0].log.folder, north_m + 1j * east_m)


def _json(flight: FlightMap, name: str) -> dict[str, Any] | None:
    path = flight.parts[0].log.folder / name
    try:
        return json.loads(read_text(path)) if flight.header.simulated and path.exists() else None
    except ValueError as error:
        raise InputError(f"{path}: damaged: {error}. Simulate the flight again, or delete this file.") from error
