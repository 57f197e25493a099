import io
from contextlib import closing

import numpy as np
import pytest
from msgspec.structs import replace
from PIL import Image

from edge.camera.frames import Frame
from edge.flight.perception.capture.pictures import PictureKeeper
from edge.flight.startup import open_log
from edge.ground.optics import Lens
from edge.ground.pose import Pose
from edge.log.cells import FIRST_CLASS_RUN, RUN, SEEN_RUN
from edge.log.pictures import PICTURE_NAMES, GroundTile, WeedPicture
from edge.log.reader import FlightLog
from edge.log.records import CONTROL_NAME, Anchor, Look, Patch, Tick
from edge.log.writer import framed_record
from edge.rig.schema import Log
from edge.spray.interlocks import Conditions
from spotwing.maps.flights import map_flight
from spotwing.pages.report.pictures import pictures_of
from spotwing.setup.reference import reference_rig

RIG = replace(reference_rig(), lens=Lens(800, 600, 800.0))  # 5 mm a pixel from 4 m up
WHOLE = (0, 0, 800, 600)
RED, BLUE = (220, 20, 20), (20, 20, 220)


def fly(tmp_path, places_m, rgb, pictures_mb=100):
    """Face east, with a weed 1 m ahead and 0.5 m to the right of each place."""
    rig = replace(RIG, log=Log(str(tmp_path), pictures_mb=pictures_mb))
    folder = open_log(rig, None, wet=False, simulated=False)
    patch = Patch.of(WHOLE, WHOLE, np.zeros((1, 1, 3), np.uint8), np.ones((1, 1), np.bool_))
    with closing(PictureKeeper(rig, folder)) as keeper:
        for number, east_m in enumerate(places_m):
            weed = [(row, round(20 * east_m) + 19, 2, FIRST_CLASS_RUN + 2, 255) for row in (-11, -10)]
            cells = np.array([(0, 0, 9, SEEN_RUN, 0), *weed], RUN).tobytes()
            pose = Pose(2.0 * number, 0.0, east_m, 4.0, yaw_rad=np.pi / 2)
            keeper(
                Frame(number, 0.0, lambda _: rgb), Look(pose.time_s, number, 0, 0, pose, None, [patch], None, 0, cells)
            )
    tick = Tick(0.0, 0, pose, Conditions(), None, [], None, [None] * 8, [], [], 0, 0, 0, 0)
    (folder / CONTROL_NAME).write_bytes(framed_record(Anchor(50.0, 8.0, 0.0, None, None)) + framed_record(tick))
    return FlightLog(folder)


def kept(log, kind):
    return [picture for picture in log.records(PICTURE_NAMES, WeedPicture | GroundTile) if isinstance(picture, kind)]


@pytest.fixture
def rgb():
    rgb = np.full((600, 800, 3), BLUE, np.uint8)
    rgb[85:115, 485:515] = RED
    return rgb


def test_each_weed_gets_one_picture_with_the_weed_in_its_middle(tmp_path, rgb):
    first, _ = pictures = kept(fly(tmp_path, [0.0, 0.0, 5.0], rgb), WeedPicture)
    assert [complex(each.north_m, each.east_m) for each in pictures] == pytest.approx([-0.5 + 1j, -0.5 + 6j])
    pixels = np.asarray(Image.open(io.BytesIO(first.jpeg)), int)
    assert pixels[len(pixels) // 2, len(pixels) // 2] == pytest.approx(RED, abs=20)
    assert pixels[2, 2] == pytest.approx(BLUE, abs=20)


def test_the_ground_picture_shows_each_thing_in_its_place_and_nothing_beyond_the_frames(tmp_path, rgb):
    mosaic = pictures_of(map_flight(fly(tmp_path, [0.0, 5.0], rgb))).ground

    def colour_at(north_m, east_m):
        (down, row), (across, column) = (divmod(int(each // mosaic.pixel_m), 256) for each in (north_m, east_m))
        return mosaic.tiles[down, across].getpixel((column, 255 - row))

    assert colour_at(-0.5, 1.0) == pytest.approx((*RED, 255), abs=40)
    assert colour_at(-0.5, 6.0) == pytest.approx((*RED, 255), abs=40)
    assert colour_at(0.5, 1.0) == pytest.approx((*BLUE, 255), abs=20) and colour_at(0, 2.5)[3] == 0


def test_pictures_stop_at_their_quota_and_the_weeds_last_longest(tmp_path, capsys):
    noise = np.random.default_rng(0).integers(0, 256, (600, 800, 3), np.uint8)
    log = fly(tmp_path, range(0, 650, 5), noise, pictures_mb=1)
    assert 0.9 * 2**20 < (log.folder / "pictures-001.log").stat().st_size <= 2**20
    assert kept(log, WeedPicture)[-1].east_m > kept(log, GroundTile)[-1].west_m + 50
    assert capsys.readouterr().err.count("log.pictures_mb is used up") == 1
