import numpy as np
import pytest
import rasterio
from msgspec.structs import replace
from PIL import Image

from edge.errors import InputError
from edge.flight.startup import header_of
from edge.ground.optics import Lens
from edge.ground.pose import Pose
from edge.log.frames import frame_path
from edge.log.records import Look
from edge.log.writer import Journal, new_flight_folder
from spotwing.setup.reference import reference_rig
from spotwing.teach import intake, sources
from tests.edge.camera.cameras import write_video
from tests.spotwing.maps.surveys import dji_tags, save_photo
from tests.spotwing.teach.fields import field, taken, write_answers, write_photos


@pytest.fixture
def photos(tmp_path):
    write_photos(tmp_path / "photos")
    return tmp_path / "photos"


@pytest.fixture
def labels(tmp_path):
    return tmp_path / "labels"


def test_another_days_photos_of_the_same_names_are_added_with_their_own_points(tmp_path, photos, labels):
    points = write_answers(tmp_path / "points.csv")
    taken(labels, photos, points=points)
    write_photos(tmp_path / "later", 2, first=10)
    folder = taken(labels, tmp_path / "later", points=points)
    assert [piece.photo for piece in folder.pieces[3:]] == ["p3.jpg", "set-2/p0.jpg", "set-2/p1.jpg"]
    assert [answer.photo for answer in folder.imported] == ["p0.jpg"] * 2 + ["set-2/p0.jpg"] * 2
    assert len(taken(labels, tmp_path).pieces) == 6  # neither the same photos nor its own copies are added again


def test_photos_that_were_never_answered_make_way_for_the_next(tmp_path, photos, labels):
    taken(labels, photos, gsd_mm=9)
    write_photos(tmp_path / "right", 2, first=10)
    folder = taken(labels, tmp_path / "right")
    assert len(folder.pieces) == len(list(labels.rglob("*.jpg"))) == 2 and folder.index.gsd_mm is None


def test_points_on_an_orthomosaic_in_degrees_are_in_the_files_own_pixels(tmp_path, labels):
    rgb = np.full((3, 200, 600), 100, np.uint8)
    rgb[1, 140:160, 480:520] = 200
    place = {"crs": "EPSG:4326", "transform": rasterio.Affine(3e-8, 0, 10, 0, -3e-8, 60)}
    with rasterio.open(tmp_path / "field.tif", "w", "GTiff", 600, 200, 3, dtype="uint8", **place) as file:
        file.write(rgb)
    points = write_answers(tmp_path / "points.csv", "field.tif,500,150,weed", photos=[])
    folder = taken(labels, tmp_path / "field.tif", points=points)
    x, y = folder.pieces[3].place_of(folder.imported[0])
    assert folder.pieces[3].size == (150, 100) and folder.picture(folder.pieces[3])[y, x, 1] > 190


def test_a_corrected_points_file_replaces_the_wrong_one(tmp_path, photos, labels):
    taken(labels, photos, points=write_answers(tmp_path / "points.csv", "p1.jpg,9,9,weed"))
    assert len(taken(labels, photos, points=write_answers(tmp_path / "points.csv")).imported) == 2


@pytest.mark.parametrize("name", ["P1.JPG", "p1", "C:\\field\\p1.jpg", "photos/p1.jpg"])
def test_a_point_finds_its_photo_however_it_is_spelt(tmp_path, photos, labels, name):
    folder = taken(labels, photos, points=write_answers(tmp_path / "points.csv", f"{name},9,9,soil"))
    assert folder.imported[-1].photo == "p1.jpg"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("p1.jpg,256,9,weed", r"\(256, 9\) is off p1.jpg, which is 256×192"),
        ("p1.jpg,9,-0.5,weed", "is off p1.jpg"),
        ("p9.jpg,9,9,weed", "p9.jpg is not among the usable photos"),
        ("p0.jpg,100,32,weed", "contradicts .*line 2, where it is beet"),
    ],
)
def test_a_wrong_point_is_named_and_earlier_answers_stay(tmp_path, photos, labels, line, cause):
    taken(labels, photos, points=write_answers(tmp_path / "good.csv"))
    with pytest.raises(InputError, match=f"bad.csv, line 4: .*{cause}"):
        taken(labels, photos, points=write_answers(tmp_path / "bad.csv", line))
    assert len(taken(labels, photos).imported) == 2


def test_photos_of_one_name_in_two_folders_need_the_folder(tmp_path, photos, labels):
    write_photos(photos / "more", 1, first=10)
    with pytest.raises(InputError, match=r"p0\.jpg could be"):
        taken(labels, photos, points=write_answers(tmp_path / "points.csv"))
    folder = taken(labels, photos, points=write_answers(tmp_path / "points.csv", photos=["more/p0.jpg"]))
    assert folder.imported[0].photo.endswith("more/p0.jpg")


def test_a_damaged_photo_is_named_and_masks_are_no_photos(photos, labels):
    (photos / "cut.jpg").write_bytes((photos / "p0.jpg").read_bytes()[:3000])
    Image.new("L", (256, 192), 90).save(photos / "p0_mask.png")
    said = []
    assert len(taken(labels, photos, said=said).pieces) == 4
    assert len(said) == 1 and "cut.jpg: the picture is damaged" in said[0]


@pytest.mark.parametrize(("focal_px", "gsd_mm"), [(200.0, pytest.approx(21)), (2000.0, None)])
def test_mixed_heights_are_brought_to_one_scale_even_if_the_lens_is_in_doubt(tmp_path, labels, focal_px, gsd_mm):
    lens, said = Lens(256, 192, focal_px), []
    for number, height_m in enumerate([4, 4.2, 8, 3.9, 40]):
        save_photo(tmp_path / f"p{number}.jpg", field(number)[0], xmp=dji_tags(lens, height_m, 0, 0, 0))
    folder = taken(labels, tmp_path, points=write_answers(tmp_path / "points.csv", photos=["p2.jpg"]), said=said)
    assert folder.index.gsd_mm == gsd_mm
    assert [folder.picture(piece).shape[1] for piece in folder.pieces] == [256, 256, 488, 256]
    assert folder.pieces[2].place_of(folder.imported[0]) == (191, 61)
    assert "1 of the photos are rescaled" in said[-2] and "p4.jpg: taken from 9.5 times" in said[-1]


def test_a_large_orthomosaic_gives_spread_pieces_and_those_with_points(tmp_path, labels, monkeypatch):
    for name, value in {"WHOLE_PIXELS": 10**5, "PIECE_PX": 128, "MOST_PIXELS": 6 * 128**2}.items():
        monkeypatch.setattr(intake, name, value)
    rgb = np.tile(field(0, (256, 256))[0], (3, 3, 1))
    rgb[:, 512:] = 0
    place = {"crs": "EPSG:32632", "transform": rasterio.Affine(0.003, 0, 500000, 0, -0.003, 5e6), "nodata": 0}
    with rasterio.open(tmp_path / "field.tif", "w", "GTiff", 768, 768, 3, dtype="uint8", **place) as file:
        file.write(rgb.transpose(2, 0, 1))
    points = write_answers(tmp_path / "points.csv", "field.tif,356,730,beet", photos=["field.tif"])
    folder = taken(labels, tmp_path / "field.tif", points=points)
    assert folder.index.gsd_mm == pytest.approx(3, 0.01) and len(folder.pieces) == 6
    assert len({piece.region.top for piece in folder.pieces}) >= 4
    assert all(piece.region.right <= 512 for piece in folder.pieces)
    (piece,) = (piece for piece in folder.pieces if piece.holds(folder.imported[-1]))
    assert np.abs(folder.picture(piece).astype(int) - rgb[640:, 256:384]).mean() < 3


def test_a_long_video_is_thinned_evenly(tmp_path, labels, monkeypatch):
    monkeypatch.setattr(sources, "MOST_FRAMES", 4)
    write_video(tmp_path / "clip.mp4", [field(0)[0]] * 24, rate=4)
    names = [piece.photo for piece in taken(labels, tmp_path / "clip.mp4").pieces]
    assert names == ["clip.mp4@0.00s", "clip.mp4@2.00s", "clip.mp4@4.00s"]


def test_a_flight_gives_its_saved_frames_at_the_scale_of_its_height(tmp_path, labels):
    rig = replace(reference_rig(), lens=Lens(256, 192, 2000.0))
    flight = new_flight_folder(tmp_path, header_of(rig, None, wet=False, simulated=True))
    looks = [Look(n, n, n, 0, Pose(n, n, 0.0, 4.0, 0.0, 0.0, 0.0), None, [], None, 1.0) for n in range(3)]
    journal = Journal(flight / "vision-1.log")
    for look in looks:
        journal.record(look)
    journal.close()
    with pytest.raises(InputError, match="saved no frames"):
        taken(labels, flight)
    (flight / "frames").mkdir()
    for look in looks[1:]:
        Image.fromarray(field(look.number)[0]).save(frame_path(flight, look))
    folder = taken(labels, flight)
    assert len(folder.pieces) == 2 and folder.index.gsd_mm == pytest.approx(2, 0.05)


def test_a_folder_of_other_files_or_another_crop_is_left_alone(tmp_path, photos, labels):
    with pytest.raises(InputError, match="files that teach did not write"):
        taken(photos, photos)
    taken(labels, photos, points=write_answers(tmp_path / "points.csv"))
    with pytest.raises(InputError, match="holds answers about beet, not maize"):
        taken(labels, photos, crop="maize")
