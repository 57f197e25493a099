import numpy as np
import pytest
import rasterio
from rasterio.enums import ColorInterp

from edge.camera.photos import read_photo
from edge.errors import InputError
from edge.vision.evidence import Region
from models.datasets.survey.orthomosaic import open_orthomosaic
from spotwing.maps.survey.tags import read_tags
from tests.spotwing.maps.surveys import save_photo

RED, GREEN, BLUE, NIR = np.random.default_rng(0).integers(20, 230, (4, 80, 80), np.uint8)
MASK = np.repeat(np.uint8([0, 255]), 40)[:, None] * np.ones(80, np.uint8)
RGB = np.dstack([RED, GREEN, BLUE])


def write(folder, bands, names="", kinds="", dtype="uint8", gain=1, **options):
    place = "EPSG:32632", rasterio.Affine(0.01, 0, 500_000, 0, -0.01, 5_500_000)
    with rasterio.open(folder / "a.tif", "w", "GTiff", 80, 80, len(bands), *place, dtype, **options) as file:
        if kinds:
            file.colorinterp = [ColorInterp[kind] for kind in kinds.split()]
        if names:
            file.descriptions = names.split(",")
        file.write((np.array(bands, float) * gain).astype(dtype))
    return folder / "a.tif"


def read(path):
    with open_orthomosaic(path) as mosaic:
        return mosaic.read(Region(0, 0, 80, 80))


@pytest.mark.parametrize(
    ("bands", "options", "masked"),
    [
        ([BLUE, GREEN, RED], {"names": "Blue,Green,Red"}, False),
        ([BLUE, GREEN, RED], {"kinds": "blue green red"}, False),
        ([BLUE, GREEN, RED, NIR, NIR], {"names": "475 nm,560 nm,668 nm,717 nm,842 nm"}, False),
        ([NIR, BLUE, GREEN, RED, MASK], {"names": "Red edge,blue_475,Band 3 (green),R,Alpha"}, True),
        ([RED, GREEN, BLUE, NIR], {"names": "Red,Green,Blue,NIR"}, False),
        ([RED, GREEN, BLUE], {"names": "field_2024,Band 2,Layer_3"}, False),
        ([RED, GREEN, BLUE, NIR], {}, False),
        ([RED, GREEN, BLUE, NIR, MASK], {"kinds": "red green blue undefined alpha"}, True),
        ([MASK, RED, GREEN, BLUE], {"names": "mask,red,green,blue", "photometric": "minisblack"}, True),
        ([RED, GREEN, BLUE, MASK], {"photometric": "minisblack"}, True),
        ([RED, GREEN, BLUE, MASK], {"dtype": "uint16", "gain": 257}, True),
        ([RED, GREEN, BLUE], {"dtype": "uint16", "gain": 4095 / 255}, False),
        (list(np.where(MASK, [RED, GREEN, BLUE], -255.0)), {"dtype": "float32", "gain": 1 / 255, "nodata": -1}, True),
    ],
)
def test_an_orthomosaic_gives_true_colour_and_its_mask_from_whichever_bands_hold_them(tmp_path, bands, options, masked):
    assert np.array_equal(read(write(tmp_path, bands, **options)), RGB * (MASK[..., None] > 0) if masked else RGB)


def test_a_band_that_is_only_flagged_as_alpha_is_named(tmp_path, capsys):
    read(write(tmp_path, [RED, GREEN, BLUE, NIR], "Red,Green,Blue,NIR"))
    assert "band 4 is flagged as alpha, but holds NIR" in capsys.readouterr().err


@pytest.mark.parametrize("reader", [read, read_photo])
@pytest.mark.parametrize("names", ["Green,Red,RedEdge,NIR", "NIR,Red,Green", "NDVI"])
def test_false_colour_is_refused_by_name(tmp_path, reader, names):
    with pytest.raises(InputError, match=f"its bands are {names.replace(',', ', ')}, not red"):
        reader(write(tmp_path, [NIR] * len(names.split(",")), names))


def test_four_bands_that_nothing_names_are_not_guessed(tmp_path):
    with pytest.raises(InputError, match="nothing says which are red"):
        read(write(tmp_path, [GREEN, RED, NIR, NIR], dtype="uint16"))


def test_a_tiff_that_is_scanned_follows_its_band_names(tmp_path):
    assert np.array_equal(read_photo(write(tmp_path, [BLUE, GREEN, RED, NIR], "Blue,Green,Red,NIR")), RGB)


def listed(*names):
    return (
        f"<Camera:BandName><rdf:Seq>{''.join(f'<rdf:li>{name}</rdf:li>' for name in names)}</rdf:Seq></Camera:BandName>"
    )


@pytest.mark.parametrize("reader", [read_photo, read_tags])
def test_a_photo_whose_tags_say_false_colour_is_refused(tmp_path, reader):
    reader(save_photo(tmp_path / "a.jpg", RGB, xmp=listed("Red", "Green", "Blue")))
    for tags in ({"xmp": listed("Red", "Green", "NIR")}, {"make": "MAPIR/Survey3W_RGN"}):
        with pytest.raises(InputError, match="its bands are Red, Green, NIR"):
            reader(save_photo(tmp_path / "a.jpg", RGB, **tags))
