"""Simulated surveys: the simulator's own renderer takes the photos, and they are tagged as a DJI would."""

import math
import random

import msgspec
import numpy as np
import pymap3d
import pyogrio
import shapely
import tomlkit
from msgspec.structs import replace
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base
from scipy.ndimage import maximum_filter
from scipy.spatial import cKDTree

from edge.bundle.manifest import Manifest
from edge.ground.optics import Lens, Mount
from edge.vision.evidence import Evidence, Region
from edge.vision.model import Resources
from spotwing.setup.reference import reference_rig
from spotwing.sim.world import drawn
from spotwing.sim.world.rendering import Renderer
from spotwing.sim.world.truth import HOME, Errors, TrueState

NAMESPACES = (
    'xmlns:drone-dji="http://www.dji.com/drone-dji/1.0/" xmlns:Camera="http://pix4d.com/camera/1.0" '
    'xmlns:sky="https://www.skydio.com/drone-skydio/1.0/" xmlns:parrot="http://www.parrot.com/drone-parrot/1.0/" '
    'xmlns:drone="http://www.autelrobotics.com/drone/1.0/" xmlns:exif="http://ns.adobe.com/exif/1.0/"'
)
SMALL_LENS = Lens(800, 600, 700.0)
COLOURS = np.array([(0, 100, 0), (0, 100, 0), (255, 100, 0), (0, 100, 255)], np.uint8)


class Painted:
    """A model for pictures in COLOURS: red is grass, blue is broadleaf, and black is not seen."""

    source, resources, classes = "painted", Resources(), drawn.CLASSES
    manifest = Manifest(
        name="painted", task="mask", engine="", classes=classes, gsd_mm=8.0, crop="soybean", weeds=classes[2:]
    )

    def works_at(self, gsd_mm):
        return self.manifest.works_at(gsd_mm)

    def reduction(self, size, gsd_mm):
        return 2 if gsd_mm <= 4 else 1

    def working_mb(self):
        return 0.0

    def look(self, rgb, regions, gsd_mm):
        (region,) = regions
        pixels = rgb[region.top : region.bottom, region.left : region.right]
        scores = np.zeros((*pixels.shape[:2], 4), np.uint8)
        scores[..., 2:] = pixels[..., ::2]
        return [Evidence(region, scores, pixels[..., 1] > 30)]


def save_photo(path, rgb, place=None, xmp=None, exif=None, gps=None, orientation=1, make=None):
    """`xmp` is DJI's values by name, or the text inside a description."""
    tags = Image.Exif()
    tags[Base.Orientation] = orientation
    if make:
        tags[Base.Make], _, tags[Base.Model] = make.partition("/")
    tags.get_ifd(IFD.Exif).update(exif or {})
    if place is not None:
        for value, key, sides in zip(place, (GPS.GPSLatitude, GPS.GPSLongitude), ("NS", "EW"), strict=True):
            minutes, seconds = divmod(abs(value) * 3600, 60)
            tags.get_ifd(IFD.GPSInfo).update({key: (*divmod(minutes, 60), seconds), key - 1: sides[int(value < 0)]})
    tags.get_ifd(IFD.GPSInfo).update(gps or {})
    inside, xmp = (xmp, {}) if isinstance(xmp, str) else ("", xmp or {})
    values = " ".join(f'drone-dji:{name}="{value}"' for name, value in xmp.items())
    packet = (
        'http://ns.adobe.com/xap/1.0/\0<x:xmpmeta xmlns:x="adobe:ns:meta/">'
        '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        f"<rdf:Description {NAMESPACES} {values}>{inside}</rdf:Description></rdf:RDF></x:xmpmeta>"
    ).encode()
    segment = b"\xff\xe1" + (len(packet) + 2).to_bytes(2, "big") + packet
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(rgb).save(path, "JPEG", quality=92, exif=tags, extra=segment)
    return path


def dji_tags(lens, height_m, roll_deg, pitch_deg, yaw_deg):
    offset_px = np.subtract(lens.centre, (lens.width_px / 2, lens.height_px / 2))
    terms = ",".join(f"{term:f}" for term in (lens.focal_px, lens.focal_px, *offset_px, *lens.distortion))
    angles = {"GimbalRollDegree": roll_deg, "GimbalPitchDegree": pitch_deg, "GimbalYawDegree": yaw_deg}
    return {"RelativeAltitude": height_m, **angles, "RtkFlag": 50, "DewarpFlag": 0, "DewarpData": f"2024-01-01;{terms}"}


def picture(field, rig, state, painted=True):
    whole = Region(0, 0, rig.lens.width_px, rig.lens.height_px)
    rgb = Renderer(field, rig, lambda _: state, labels=painted).render(0.0, whole)
    return COLOURS[np.minimum(rgb[..., 0], 3)] if painted else rgb


def fly_survey(folder, field, lens=SMALL_LENS, *, painted=True, overlap=0.5, seed=0):
    """Photograph the field in legs up and down it, from 4 m, and tag each photo with the reference rig's errors."""
    rig = replace(reference_rig(), lens=lens, mount=Mount("gimbal", pitch_deg=3.0))
    chance, errors = random.Random(seed), Errors()
    across_px, along_px = (
        4.0 * side / lens.focal_px * (1 - overlap) / field.gsd_m for side in (lens.width_px, lens.height_px)
    )
    legs = max(math.ceil(field.width_px / across_px), 2)
    for leg in range(legs):
        rows = np.linspace(field.length_px, 0, 1 + math.ceil(field.length_px / along_px))[:: (-1) ** leg]
        for number, row in enumerate(rows):
            north_m, east_m = field.to_metres(row, (leg + 0.5) * field.width_px / legs)
            state = TrueState(north_m, east_m, 4.0, 0.0, 0.0, field.heading_rad + leg * math.pi, 0.0, 0.0)
            told_m = [chance.gauss(value, errors.position_m) for value in state[:3]]
            angles = [chance.gauss(value, errors.attitude_deg) for value in (0, -87, math.degrees(state.yaw_rad))]
            place = pymap3d.ned2geodetic(*told_m[:2], 0.0, *HOME)[:2]
            rgb = picture(field, rig, state, painted)
            save_photo(folder / f"DJI_{leg}{number:04}.JPG", rgb, place, dji_tags(lens, told_m[2], *angles))
    return folder


def read_layer(path):
    """Return a file's polygons as GDAL reads them, and its columns."""
    about, _, shapes, columns = pyogrio.raw.read(path, force_2d=True)
    return shapely.from_wkb(shapes), dict(zip(about["fields"], columns, strict=True))


def on_field(shapes, field):
    """Return shapes in the field's own metres: x down its rows, and y along its columns."""

    def convert(xy):
        north_m, east_m, _ = pymap3d.geodetic2ned(xy[:, 1], xy[:, 0], 0 * xy[:, 0], *HOME)
        return np.column_stack(field.to_pixels(north_m, east_m)) * field.gsd_m

    return shapely.transform(shapes, convert)


def weed_errors_m(path, field):
    """Return how far each mapped corner lies from a true weed of its class, and each true weed from a mapped one."""
    shapes, columns = read_layer(path)
    shapes, labels, from_truth, from_map = on_field(shapes, field), field.sampled(2)[..., 3], [], []
    for label in (2, 3):
        own = shapes[[field.classes[label] in (text or "") for text in columns["class"]]]
        truth, corners = (2 * np.argwhere(labels == label) + 1) * field.gsd_m, shapely.get_coordinates(own)
        # Scenery goes on beyond the field, and is not labelled.
        cells = np.clip(corners / (2 * field.gsd_m), 0, np.array(labels.shape) - 1).astype(int)
        inside = maximum_filter(labels, 61, mode="constant", cval=255)[tuple(cells.T)] != 255
        from_truth.append(cKDTree(truth).query(corners[inside])[0])
        nearest = shapely.STRtree(own).query_nearest(
            shapely.points(truth[::7]), return_distance=True, all_matches=False
        )
        from_map.append(nearest[1])
    return np.concatenate(from_truth), np.concatenate(from_map)


def write_rig(path, rig):
    def without_none(value):
        if isinstance(value, dict):
            return {key: without_none(inner) for key, inner in value.items() if inner is not None}
        return [without_none(inner) for inner in value] if isinstance(value, tuple | list) else value

    path.write_text(tomlkit.dumps(without_none(msgspec.to_builtins(rig))))
    return path
