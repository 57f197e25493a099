"""map.html: what a survey or a flight found, and its prescription, over the ground's own picture."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from edge.ground.grid import cells_of
from edge.ground.pose import Points
from edge.ground.zones.permitted import Zones
from spotwing.maps.exports.layers import COLOURS, STATE_MASK, state_name
from spotwing.maps.ground import CellState, GroundMap
from spotwing.maps.prescription import WEED, ZONE_STATES, PrescriptionGrid
from spotwing.pages.mosaic import Mosaic
from spotwing.pages.viewer import Marker, Scene, write_page

PATCH_M = 1.0  # weeds in one such square share a marker
MOST_MARKERS = 20_000


def write_map_page(
    path: Path,
    ground: GroundMap,
    prescription: PrescriptionGrid | None,
    zones: Zones,
    lines: Iterable[tuple[str, str]],
    mosaic: Mosaic | None,
    name: str,
) -> None:
    scene, pictured = Scene(ground.local_frame), bool(mosaic and mosaic.tiles)
    scene.picture("Picture", mosaic)
    states = [(tile.row, tile.column, ground.states(tile)) for tile in ground.tiles()]
    seen = {CellState.NOT_SEEN: 0xB0, CellState.CLEAN: 0x18 if pictured else 0x70}
    scene.cells("Ground", ground.cell_m, states, _key(ground, seen))
    if prescription is not None:
        to_spray = ((tile.row, tile.column, codes & STATE_MASK) for tile, codes in prescription.pieces())
        scene.cells("Prescription", prescription.cell_m, to_spray, {WEED: ("to spray", "#9b4fe048")})
    found = [state for state in CellState if state > CellState.CLEAN] if ground.products else [CellState.MISSED]
    scene.cells("Found", ground.cell_m, states, _key(ground, dict.fromkeys(found, 0x78 if pictured else 0xE0)))
    scene.zones(zones)
    markers, left_out = _weed_markers(ground, prescription)
    scene.markers("Weed markers", "#d7263d", markers)
    write_page(path, "survey.html", name=name, scene=scene, lines=lines, pictured=pictured, left_out=left_out)


def _key(ground: GroundMap, opacities: dict[CellState, int]) -> dict[int, tuple[str, str]]:
    labels = {state: state_name(state, ground) for state in opacities}
    return {state: (label, "#" + bytes([*COLOURS[label], opacities[state]]).hex()) for state, label in labels.items()}


def _weed_markers(ground: GroundMap, prescription: PrescriptionGrid | None) -> tuple[list[Marker], int]:
    """Return a marker on a weed in each square, for the squares with most weed, and how many more there are."""
    side, found = max(round(PATCH_M / ground.cell_m), 1), [np.zeros((4, 0), np.int64)]
    for tile in ground.tiles():
        weeds = ground.weeds.rectangle(*tile)
        rows, columns = np.nonzero(weeds)
        squares = rows // side * tile.width + columns // side
        order = np.argsort(squares, kind="stable")
        _, firsts, counts = np.unique(squares[order], return_index=True, return_counts=True)
        middles = order[firsts + counts // 2]
        classes = np.bitwise_or.reduceat(weeds[rows, columns][order], firsts)
        found.append(np.array([rows[middles] + tile.row, columns[middles] + tile.column, counts, classes]))
    patches = np.hstack(found)
    rows, columns, counts, classes = patches[:, np.argsort(-patches[2])[:MOST_MARKERS]]
    places = (rows + 0.5 + 1j * (columns + 0.5)) * ground.cell_m
    states = ["none was written"] * len(places) if prescription is None else _prescribed(places, prescription)
    markers = []
    for place, count, bits, state in zip(places.tolist(), counts.tolist(), classes.tolist(), states, strict=True):
        title = ", ".join(name for bit, name in enumerate(ground.classes) if bits >> bit & 1)
        markers.append(Marker(place, title, {"Area": f"{count * ground.cell_m**2:.2g} m²", "Prescription": state}))
    return markers, patches.shape[1] - len(markers)


def _prescribed(places: Points, prescription: PrescriptionGrid) -> list[str]:
    rows, columns = cells_of(places, prescription.cell_m)
    states = prescription.codes[rows - prescription.window.row, columns - prescription.window.column] & STATE_MASK
    return ["spray" if state == WEED else f"leave: {ZONE_STATES[state].value}" for state in states.tolist()]
