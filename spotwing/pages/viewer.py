"""What the map viewer is to show, and the page that holds it: one file that needs no network.

Places are north + 1j * east in metres, and shapes have x east and y north. Layers are drawn in the order added.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import msgspec
import numpy as np
import shapely
from markupsafe import Markup
from shapely.geometry.base import BaseGeometry

from edge.files import replacing
from edge.ground.local_frame import LocalFrame
from edge.ground.origin import Origin
from edge.ground.pose import Points
from edge.ground.zones.permitted import Zones
from edge.viewer import FOLDER, SCRIPTS
from spotwing.pages import tiles
from spotwing.pages.mosaic import Mosaic

FIELD_COLOUR, ZONE_COLOUR = "#222222", "#d97a00"


class Marker(NamedTuple):
    place: complex
    title: str
    facts: Mapping[str, str] = {}
    jpeg: bytes | None = None


class Scene:
    """A layer with nothing in it is left out. `options` are passed to the viewer, such as hidden=True."""

    def __init__(self, origin: Origin) -> None:
        self.layers: list[dict[str, Any]] = []
        self._origin = origin
        self._bounds: list[Sequence[float]] = []
        self._outlines: list[Sequence[float]] = []

    def picture(self, name: str, mosaic: Mosaic | None) -> None:
        if mosaic is not None and mosaic.tiles:
            levels = tiles.levels(mosaic.tiles, mosaic.pixel_m, tiles.encode_picture)
            self._add("tiles", name, tiles.bounds(mosaic.tiles, mosaic.pixel_m), levels=levels, smooth=True)

    def cells(
        self,
        name: str,
        cell_m: float,
        blocks: Iterable[tiles.CellBlock],
        key: Mapping[int, tuple[str, str]],
        **options: Any,
    ) -> None:
        """`key` gives codes their label and colour; others are clear. Blocks must not overlap."""
        if found := tiles.cell_tiles(blocks, list(map(int, key))):
            levels = tiles.levels(found, cell_m, tiles.cell_encoder([colour for _, colour in key.values()]))
            self._add("tiles", name, tiles.bounds(found, cell_m), levels=levels, key=list(key.values()), **options)

    def zones(self, zones: Zones) -> None:
        self.areas("Boundary", zones.field, FIELD_COLOUR, fill=None)
        self.areas("No-spray zones", zones.no_spray, ZONE_COLOUR)

    def areas(self, name: str, shape: BaseGeometry | None, colour: str, **options: Any) -> None:
        """Areas set the first view only if there is nothing else, since a file may hold a whole farm's."""
        rings = shapely.get_rings(shapely.get_parts(shapely.get_parts(shape)))
        if shape is not None and rings.size:
            paths = [shapely.get_coordinates(ring).round(2).ravel().tolist() for ring in rings]
            options = {"fill": f"{colour[:7]}40", "width_px": 2, **options}
            self._add("areas", name, None, paths=paths, colour=colour, **options)
            self._outlines.append(shape.bounds)

    def lines(
        self,
        name: str,
        lines: Iterable[Points],
        colour: str,
        arrows: bool = False,
        width_px: float = 1.5,
        **options: Any,
    ) -> None:
        """With `groups`, a number for each line, an element with data-group shows only that group's lines."""
        paths = [_xy(line) for line in lines]
        if paths and (xy := np.concatenate(paths)).size:
            options |= {"paths": [path.ravel().tolist() for path in paths], "arrows": arrows, "width_px": width_px}
            self._add("lines", name, [*xy.min(axis=0), *xy.max(axis=0)], colour=colour, **options)

    def markers(self, name: str, colour: str, markers: Sequence[Marker], **options: Any) -> None:
        """With labelled=True, titles are written on the map."""
        if not markers:
            return
        xy, texts, rows = _xy(np.array([marker.place for marker in markers])), dict[str, int](), []
        for place, (_, title, facts, jpeg) in zip(xy.tolist(), markers, strict=True):
            own = (
                tiles.data_uri(jpeg, "jpeg") if jpeg else "",
                title,
                *(text for fact in facts.items() for text in fact),
            )
            rows.append([*place, *(texts.setdefault(text, len(texts)) for text in own)])
        options |= {"markers": rows, "texts": [text.encode(errors="replace").decode() for text in texts]}
        self._add("markers", name, [*xy.min(axis=0), *xy.max(axis=0)], colour=colour, **options)

    def html(self) -> Markup:
        boxes = np.array(self._bounds or self._outlines or [(-5, -5, 5, 5)])
        scene = {
            "chart": [*map(float, self._origin), *LocalFrame(*self._origin).metres_per_degree],
            "bounds": np.r_[boxes[:, :2].min(axis=0), boxes[:, 2:].max(axis=0)].tolist(),
            "layers": self.layers,
        }
        text = (
            msgspec.json.encode(scene, enc_hook=float).decode().replace("<", "\\u003c")
        )  # or a user's text could end the script
        return Markup(f'<figure class="viewer"><script type="application/json">{text}</script></figure>')

    def _add(self, kind: str, name: str, bounds: Sequence[float] | None, **layer: Any) -> None:
        self.layers.append({"kind": kind, "name": name, **layer})
        if bounds is not None:
            self._bounds.append(bounds)


def write_page(path: Path, template: str, filters: Mapping[str, Callable[..., Any]] = {}, **facts: Any) -> None:
    """Fill in a template of this package, which extends base.html."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([Path(__file__).parent, FOLDER]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters.update(filters)
    page = environment.get_template(template).render(facts, viewer=Scene.html, scripts=SCRIPTS)
    with replacing(path) as scratch:
        scratch.write_text(page, encoding="utf-8", errors="replace")


def _xy(points: Points) -> np.ndarray:
    points = np.asarray(points, complex)
    points = points[np.isfinite(points)]
    return np.column_stack([points.imag, points.real]).round(2)
