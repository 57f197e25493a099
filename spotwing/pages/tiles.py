"""Sparse rasters as square tiles for the viewer, at each of a few levels of detail."""

import base64
import io
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageColor

TILE_PX = 256  # as in the viewer's script
LEVEL = 4  # pixels of one level along a pixel of the next
FEW_TILES = 40  # on the coarsest level

Tiles = dict[tuple[int, int], Image.Image]  # by row from the south, and column; north is up in each
CellBlock = tuple[int, int, NDArray[Any]]  # the first row and column, and codes whose first row is the southernmost


def data_uri(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def encoded(picture: Image.Image, kind: str, **options: Any) -> str:
    content = io.BytesIO()
    picture.save(content, kind, **options)
    return data_uri(content.getvalue(), kind)


def tiles_under(row: int, column: int, height: int, width: int) -> Iterator[tuple[tuple[int, int], tuple[int, int]]]:
    """Yield each tile that a rectangle of pixels touches, and where in that tile the rectangle's top left lies."""
    for tile_row in range(row // TILE_PX, (row + height - 1) // TILE_PX + 1):
        for tile_column in range(column // TILE_PX, (column + width - 1) // TILE_PX + 1):
            yield (tile_row, tile_column), (column - tile_column * TILE_PX, (tile_row + 1) * TILE_PX - row - height)


def coarser(tiles: Tiles, factor: int) -> Tiles:
    """Pictures are averaged. Codes are sampled, so that each keeps its share of the area."""
    merged: Tiles = {}
    side = TILE_PX // factor
    for (row, column), tile in tiles.items():
        small = tile.resize((side, side), Image.Resampling.NEAREST) if tile.mode == "L" else tile.reduce(factor)
        if (key := (row // factor, column // factor)) not in merged:
            merged[key] = Image.new(tile.mode, tile.size)
        merged[key].paste(small, (column % factor * side, (factor - 1 - row % factor) * side))
    return merged


def levels(tiles: Tiles, pixel_m: float, encode: Callable[[Image.Image], str]) -> list[dict[str, Any]]:
    found = []
    while True:
        listed = [{"row": row, "column": column, "picture": encode(tile)} for (row, column), tile in tiles.items()]
        found.append({"pixel_m": pixel_m, "tiles": listed})
        if len(tiles) <= FEW_TILES:
            return found
        tiles, pixel_m = coarser(tiles, LEVEL), pixel_m * LEVEL


def bounds(tiles: Tiles, pixel_m: float) -> list[float]:
    """Return the west, south, east and north of what is not clear."""
    rows, columns = zip(*tiles, strict=True)
    outer_rows, outer_columns = (min(rows), max(rows)), (min(columns), max(columns))
    boxes = np.array(
        [
            np.array([column, row + 1, column, row + 1]) * TILE_PX
            + np.array(tile.getbbox() or [0] * 4)[[0, 3, 2, 1]] * [1, -1, 1, -1]
            for (row, column), tile in tiles.items()
            if row in outer_rows or column in outer_columns
        ]
    )
    return (np.r_[boxes[:, :2].min(axis=0), boxes[:, 2:].max(axis=0)] * pixel_m).tolist()


def cell_tiles(blocks: Iterable[CellBlock], codes: list[int]) -> Tiles:
    """Return tiles that hold each code's place in `codes`, counted from 1, and 0 for any other."""
    places = np.zeros(256, np.uint8)
    places[codes] = np.arange(1, len(codes) + 1)
    tiles: Tiles = {}
    for row, column, block in blocks:
        picture = Image.frombytes(
            "L", block.shape[::-1], block[::-1].astype(np.uint8).tobytes().translate(places.tobytes())
        )
        for key, (left, top) in tiles_under(int(row), int(column), *block.shape):
            if key not in tiles and picture.crop((-left, -top, TILE_PX - left, TILE_PX - top)).getbbox():
                tiles[key] = Image.new("L", (TILE_PX, TILE_PX))
            if key in tiles:
                tiles[key].paste(picture, (left, top))
    return tiles


def cell_encoder(colours: list[str]) -> Callable[[Image.Image], str]:
    palette = bytes(4) + b"".join(bytes(ImageColor.getcolor(colour, "RGBA")) for colour in colours)  # type: ignore[arg-type]

    def encode(tile: Image.Image) -> str:
        coloured = tile.copy()
        coloured.putpalette(palette, "RGBA")
        return encoded(coloured, "png", compress_level=3)

    return encode


def encode_picture(tile: Image.Image) -> str:
    """JPEG is many times quicker, but has no clear pixels."""
    if tile.getchannel("A").getextrema()[0] == 255:
        return encoded(tile.convert("RGB"), "jpeg", quality=70)
    return encoded(tile, "webp", quality=70, method=0)
