"""The report's map."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from edge.files import MB
from edge.ground.cell_set import CellSet, Intervals
from edge.ground.grid import BLOCK, Grid
from edge.ground.pose import Points
from edge.spray.causes import LEFT_ALONE, REASONS
from spotwing.maps.flights import FlightMap
from spotwing.pages.report.account import Account, Ground
from spotwing.pages.report.holds import HoldRow
from spotwing.pages.report.pictures import Pictures, pictures_of
from spotwing.pages.report.truth import true_field
from spotwing.pages.report.weeds import Weeds, weeds_of
from spotwing.pages.tiles import TILE_PX, CellBlock
from spotwing.pages.viewer import Marker, Scene

MISSED, SPRAYED, ALONE = "#d7263d", "#0b4f9e", "#8a6d00"
TINTS = ("#0078ff", "#c83cff", "#00c8c8", "#7d7dff", "#ff4f9a", "#00875a", "#6b3fa0", "#004b87")  # by product
GROUND_COLOURS = {
    Ground.UNKNOWN: "#202020b0",
    Ground.TREATED: "#f0c83c90",
    Ground.SKIPPED: "#ff9d1e90",
    Ground.NOT_SEEN: "#9a9a9ac0",
}
HOLD_COLOURS = ("#e06a00", "#b0006d", "#7a4a00", "#00707a", "#5a2ca0")
TRACK_COLOUR = "#30303090"
TRACK_STEP_S = 0.25
MOST_MARKERS = 20_000
PICTURE_BYTES = 3 * MB

Layer = tuple[str, str, CellSet]  # a label, a colour and its cells


def flight_scene(flight: FlightMap, account: Account, holds: Sequence[HoldRow]) -> tuple[Scene, list[str]]:
    """Return the map, and notes on what it leaves out."""
    scene, pictures, field = Scene(flight.local_frame), pictures_of(flight), true_field(flight)
    scene.picture("Simulated field" if field else "Camera's picture", pictures.ground)
    _add_cells(scene, "Ground", flight.cell_m, list(_layers(flight, account, bool(pictures.ground.tiles))))
    if field:
        with suppress(OSError):
            cells, cell_m = field.missed()
            _add_cells(scene, "Truth", cell_m, [("True weed left dry", "#ffee00", cells)])
    scene.zones(flight.zones)
    armed = flight.ticks.spans(flight.ticks.moments["armed"] != 0)
    scene.lines("Track", _tracks(flight, armed), TRACK_COLOUR, arrows=True)
    for row, colour in zip((row for row in holds if row.mattered), itertools.cycle(HOLD_COLOURS), strict=False):
        scene.lines(f"Hold: {row.name}", _tracks(flight, row.spans & armed), colour, width_px=5)
    others = Intervals.union(row.spans for row in holds if not row.mattered)
    scene.lines("Other holds", _tracks(flight, others & armed), "#77777790", width_px=4)
    return scene, _add_weeds(scene, flight, pictures) if flight.header.model else []


def _layers(flight: FlightMap, account: Account, pictured: bool) -> Iterator[Layer]:
    """The first layer that holds a cell colours it."""
    dry = [(reason, cells) for shares in flight.dry_weeds.values() for reason, cells in shares.items()]
    subject, sprayed = (
        "Weed" if flight.header.model else "Prescribed,",
        "Sprayed" if flight.header.wet else "Would be sprayed",
    )
    yield f"{subject} missed", MISSED, CellSet.union(cells for reason, cells in dry if reason not in LEFT_ALONE)
    yield f"{subject} left alone", f"{ALONE}b0", CellSet.union(cells for reason, cells in dry if reason in LEFT_ALONE)
    once = twice = CellSet()
    for cells in flight.sprayed:
        once, twice = once | cells, twice | once & cells
    yield f"{sprayed}: several products", "#3c2882a0", twice
    for product, tint, cells in zip(flight.rig.products, TINTS, flight.sprayed, strict=False):
        yield f"{sprayed}: {product.name}", tint + ("70" if pictured else "c0"), cells
    yield from ((kind.value, colour, account.ground[kind]) for kind, colour in GROUND_COLOURS.items())
    yield Ground.DRY.value, "#8fd47a28" if pictured else "#cfe6bd", account.ground[Ground.DRY]


def _add_cells(scene: Scene, name: str, cell_m: float, layers: Sequence[Layer]) -> None:
    grid, done, key = Grid(np.uint8), CellSet(), {}
    for code, (label, colour, cells) in enumerate(layers, 1):
        if own := cells - done:
            own.paint(grid, code)
            done, key[code] = done | own, (label, colour)
    scene.cells(name, cell_m, _tiles(grid), key)


def _tiles(grid: Grid) -> Iterator[CellBlock]:
    blocks = np.reshape(grid.keys(), (-1, 2))
    for row, column in (np.unique(blocks * BLOCK // TILE_PX, axis=0) * TILE_PX).tolist():
        yield row, column, grid.rectangle(row, column, TILE_PX, TILE_PX)


def _tracks(flight: FlightMap, spans: Intervals) -> Iterator[Points]:
    spans &= Intervals(flight.path.placed.starts[:1], flight.path.placed.ends[-1:])
    for from_s, to_s in zip((spans.starts / 1000).tolist(), (spans.ends / 1000).tolist(), strict=True):
        yield flight.path.places_at(np.r_[np.arange(from_s, to_s, TRACK_STEP_S), to_s])


def _add_weeds(scene: Scene, flight: FlightMap, pictures: Pictures) -> list[str]:
    weeds = weeds_of(flight)
    chosen = weeds.by_interest()[:MOST_MARKERS]
    shown = Weeds._make(column[chosen] for column in weeds)
    nearest = shown.nearest(pictures.weed_places)
    fits = np.cumsum(np.array([*map(len, pictures.weed_jpegs), 0])[nearest]) <= PICTURE_BYTES
    markers = []
    for name, place, area_m2, score, wetted, cause, picture in zip(
        *(column.tolist() for column in (*shown, np.where(fits, nearest, -1))), strict=True
    ):
        outcome = (
            f"no: {reason.value}" if (reason := REASONS[cause]) else "yes" if wetted > 0.95 else f"{wetted:.0%} of it"
        )
        facts = {
            "Sprayed" if flight.header.wet else "Would be sprayed": outcome,
            "Score": f"{score:.2f}",
            "Area": f"{area_m2:.2g} m²",
        }
        markers.append(
            Marker(place, flight.classes[name], facts, pictures.weed_jpegs[picture] if picture >= 0 else None)
        )
    for title, colour, members in (
        ("Weeds left alone", ALONE, shown.left_alone),
        ("Weeds sprayed" if flight.header.wet else "Weeds to spray", SPRAYED, shown.causes == 0),
        ("Weeds missed", MISSED, shown.missed),
    ):
        scene.markers(title, colour, [markers[index] for index in np.flatnonzero(members)])
    notes = ["Zoom in and click a weed to see it."] * bool(markers)
    if len(markers) < len(weeds.places):
        notes.append(
            f"{len(markers):,} of {len(weeds.places):,} weeds have a marker: the missed ones, then the largest."
        )
    if not fits.all():
        notes.append(
            f"To keep the page small, only the first {int(fits.sum()):,} in that order have their picture here."
        )
    return notes
