"""GeoJSON, KML and Shapefiles, written as the polygons come."""

import json
import re
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from xml.sax.saxutils import escape

import numpy as np
import pyogrio.raw
import shapely

from spotwing.maps.exports.layers import COLOURS, Batch

NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
BATCH_POINTS = 200_000  # each append opens the Shapefile again
LONGEST_TEXT = 254  # in a .dbf


def write_layer(stem: Path, layer: Iterable[Batch], suffixes: Sequence[str] = (".geojson", ".kml", ".shp")) -> None:
    with ExitStack() as stack:
        files = [stack.enter_context(closing(WRITERS[suffix](stem.with_suffix(suffix)))) for suffix in suffixes]
        for batch in layer:
            for file in files:
                file.add(batch)


class _GeoJson:
    def __init__(self, path: Path) -> None:
        self._file, self._comma = path.open("w", encoding="utf-8"), ""
        self._file.write('{"type":"FeatureCollection","features":[')

    def add(self, batch: Batch) -> None:
        values = json.dumps(batch.values, separators=(",", ":"))
        for geometry in batch.geojson:
            self._file.write(f'{self._comma}\n{{"type":"Feature","properties":{values},"geometry":{geometry}}}')
            self._comma = ","

    def close(self) -> None:
        with self._file:
            self._file.write("\n]}\n")


class _Kml:
    """Names go only into ExtendedData. Google Earth reads a description, and by default a balloon, as HTML."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("w", encoding="utf-8")
        self._file.write('<?xml version="1.0" encoding="UTF-8"?>\n<kml xmlns="http://www.opengis.net/kml/2.2">')
        self._file.write(f"<Document><name>{path.stem}</name>\n")
        for state, (red, green, blue) in COLOURS.items():
            self._file.write(
                f'<Style id="{_style(state)}"><PolyStyle><color>a0{blue:02x}{green:02x}{red:02x}</color>'
                "<outline>0</outline></PolyStyle><BalloonStyle><text>$[name]</text></BalloonStyle></Style>\n"
            )

    def add(self, batch: Batch) -> None:
        state = str(batch.values["state"])
        data = "".join(
            f'<Data name="{name}"><value>{escape(NOT_XML.sub(" ", str(value)))}</value></Data>'
            for name, value in batch.values.items()
            if value not in (None, "")
        )
        head = f"<name>{state}</name><styleUrl>#{_style(state)}</styleUrl><ExtendedData>{data}</ExtendedData>"
        for text in batch.geojson:
            outer, *holes = (
                f"<LinearRing><coordinates>{ring.replace('],[', ' ')}</coordinates></LinearRing>"
                for ring in text[text.index("[[[") + 3 : text.rindex("]]]")].split("]],[[")
            )
            inner = "".join(f"<innerBoundaryIs>{hole}</innerBoundaryIs>" for hole in holes)
            self._file.write(
                f"<Placemark>{head}<Polygon><outerBoundaryIs>{outer}</outerBoundaryIs>{inner}</Polygon></Placemark>\n"
            )

    def close(self) -> None:
        with self._file:
            self._file.write("</Document></kml>\n")


class _Shapefile:
    def __init__(self, path: Path) -> None:
        self._path, self._points = path, 0
        self._batches: list[Batch] = []

    def add(self, batch: Batch) -> None:
        self._batches.append(batch)
        self._points += shapely.get_num_coordinates(batch.polygons).sum()
        if self._points > BATCH_POINTS:
            self.close()

    def close(self) -> None:
        if not self._batches:
            return
        counts, names = [len(batch.polygons) for batch in self._batches], list(self._batches[0].values)
        pyogrio.raw.write(
            self._path,
            shapely.to_wkb(np.concatenate([batch.polygons for batch in self._batches])),
            [np.repeat(_column([batch.values[name] for batch in self._batches]), counts) for name in names],
            names,
            driver="ESRI Shapefile",
            geometry_type="Polygon",
            crs="EPSG:4326",
            encoding="UTF-8",
            append=self._path.exists(),
        )
        self._batches, self._points = [], 0


def _column(values: list[str | float | None]) -> np.ndarray:
    if isinstance(values[0], str):
        return np.array(
            [str(text).encode(errors="replace")[:LONGEST_TEXT].decode(errors="ignore") for text in values], object
        )
    return np.array(values, float)


def _style(state: str) -> str:
    return state.replace(" ", "-")


WRITERS: dict[str, type[_GeoJson | _Kml | _Shapefile]] = {".geojson": _GeoJson, ".kml": _Kml, ".shp": _Shapefile}
