"""A flight's pictures on the map's chart: of each weed, and of the ground."""

import zlib
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import simplejpeg
from PIL import Image

from edge.flight.perception.patches import view_of
from edge.ground.origin import Origin
from edge.ground.pose import Points
from edge.log.frames import FOLDER, frame_path
from edge.log.pictures import PICTURE_NAMES, GroundTile, Picture, WeedPicture
from spotwing.maps.flights import FlightMap
from spotwing.pages.mosaic import MOST_TILES, Mosaic
from spotwing.pages.report.truth import true_field
from spotwing.pages.tiles import TILE_PX, tiles_under

FINEST_M = 0.01
MOST_FRAMES = 40


class Pictures(NamedTuple):
    weed_places: Points
    weed_jpegs: list[bytes]
    ground: Mosaic


def pictures_of(flight: FlightMap) -> Pictures:
    """The ground is the simulated field, else what the flight kept of it, else some of its saved frames."""
    weeds: list[WeedPicture] = []
    tiles: list[GroundTile] = []
    weed_places, tile_places = [], []
    for log, anchor, _ in flight.parts:
        own = list(log.records(PICTURE_NAMES, Picture))
        places = np.array([complex(*_place(picture)) for picture in own], complex)
        places += flight.shifts(Origin(anchor.latitude_deg, anchor.longitude_deg), places)
        for picture, place in zip(own, places.tolist(), strict=True):
            if isinstance(picture, WeedPicture):
                weeds.append(picture)
                weed_places.append(place)
            else:
                tiles.append(picture)
                tile_places.append(place)
    mosaic = Mosaic(FINEST_M)
    if field := true_field(flight):
        with suppress(OSError):  # the page is sound without it
            field.add_to(mosaic)
    elif tiles:
        _add_tiles(mosaic, tiles, np.array(tile_places))
    else:
        _add_frames(mosaic, flight)
    return Pictures(np.array(weed_places, complex), [weed.jpeg for weed in weeds], mosaic)


def _place(picture: Picture) -> tuple[float, float]:
    return (picture.north_m, picture.east_m) if isinstance(picture, WeedPicture) else (picture.south_m, picture.west_m)


def _add_tiles(mosaic: Mosaic, tiles: Sequence[GroundTile], places: Points) -> None:
    """They already have north up, so they are only shrunk, as far as the page needs, and pasted."""
    side_px, side_m, factor = simplejpeg.decode_jpeg_header(tiles[0].jpeg)[0], tiles[0].side_m, 1
    while factor < side_px:
        span_m = factor * side_m / side_px * TILE_PX
        if len(np.unique(np.floor(places.real / span_m) + 1j * np.floor(places.imag / span_m))) <= MOST_TILES:
            break
        factor *= 2
    mosaic.pixel_m, small_px = factor * side_m / side_px, side_px // factor
    for tile, place in zip(tiles, (places / mosaic.pixel_m).tolist(), strict=True):
        rgba = simplejpeg.decode_jpeg(tile.jpeg, "RGBA", min_height=small_px, min_width=small_px)
        shown = np.frombuffer(zlib.decompress(tile.shown), np.uint8).reshape(side_px, -1)[factor // 2 :: factor]
        mask = Image.fromarray(np.unpackbits(shown, axis=1)[:, factor // 2 :: factor] * np.uint8(255))
        picture = Image.fromarray(rgba).reduce(len(rgba) // small_px)
        for key, corner in tiles_under(round(place.real), round(place.imag), small_px, small_px):
            if key not in mosaic.tiles:
                mosaic.tiles[key] = Image.new("RGBA", (TILE_PX, TILE_PX))
            mosaic.tiles[key].paste(picture, corner, mask)


def _add_frames(mosaic: Mosaic, flight: FlightMap) -> None:
    lens = flight.rig.lens
    columns, rows = np.array([[0.0, 1, 1, 0], [0, 0, 1, 1]]) * [[lens.width_px], [lens.height_px]]
    for log, anchor, _ in flight.parts:
        paths = sorted((log.folder / FOLDER).glob("*.jpg"))
        chosen = set(paths[:: max(-(-len(paths) // MOST_FRAMES), 1)])
        for look in log.looks() if chosen else ():
            if look.pose is not None and (path := frame_path(log.folder, look)) in chosen:
                shift = flight.shifts(Origin(anchor.latitude_deg, anchor.longitude_deg), np.array([look.pose.place]))[0]
                with suppress(OSError), Image.open(path) as frame:  # one may have been cut by the power going
                    frame.draft("RGB", (lens.width_px // 4, lens.height_px // 4))
                    mosaic.add(frame, view_of(look, flight.rig, shift).to_ground(columns, rows))
