import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.errors import InputError
from edge.ground.origin import Origin
from edge.log.treated_ground import TreatedGround, TreatedGroundWriter
from edge.log.writer import LogWriter
from edge.spray.dose import STROKE

HERE, NOON_S = Origin(50.0, 8.0), 20_000 * 86_400 + 43_200.0
STROKES = np.array([(0, 10 + 5j + step, 11 + 5j + step, 0.25j) for step in range(3)], STROKE)


def sprayed(folder, product="dicamba", freed=STROKES[:0]):
    writer = LogWriter()
    record = TreatedGroundWriter(folder / "flight-0001", folder, writer, [product], HERE, NOON_S)
    record.add(STROKES, NOON_S)
    record.free(freed)
    writer.close()
    return next(folder.glob("*/*.bin"), None)


def sprayed_by_version_1(folder):
    row = np.dtype([("unix_s", "<f8"), ("product", "<u4"), ("degrees", "<f8", 2), ("length", "<c8"), ("half", "<c8")])
    (folder / "treated-v1").mkdir()
    rows = np.array([(NOON_S, zlib.crc32(b"dicamba"), (50.0, 8.0), 1, 0.25j)] * 3, row)
    rows.tofile(folder / "treated-v1/20000.bin")
    return folder / "treated-v1/20000.bin"


def barred(folder, products=("dicamba",), origin=HERE, hours_later=1):
    batches = TreatedGround(folder, 24).strokes(products, origin, NOON_S + 3600 * hours_later)
    return np.concatenate([STROKES[:0], *batches])


def test_treated_ground_is_known_by_place_and_age(tmp_path):
    sprayed(tmp_path)
    assert barred(tmp_path, origin=Origin(50.001, 8.0))[0].tolist() == pytest.approx(
        (0, -101.23 + 5j, -100.23 + 5j, 0.25j), abs=0.01
    )
    assert not len(barred(tmp_path, hours_later=25)) and not len(barred(tmp_path, origin=Origin(51, 8)))


@pytest.mark.parametrize("write", [sprayed, sprayed_by_version_1])
def test_a_product_of_the_rig_is_known_however_it_is_spelt_and_any_other_bars_them_all(tmp_path, write):
    write(tmp_path)
    assert set(barred(tmp_path, ["clethodim", " Dicamba"])["product"]) == {1}
    assert set(barred(tmp_path, ["clethodim", "glyphosate"])["product"]) == {0, 1}


def test_water_bars_nothing_and_is_barred_by_nothing(tmp_path):
    assert sprayed(tmp_path, "Water") is None
    sprayed(tmp_path)
    assert not len(barred(tmp_path, ["water"]))


def test_ground_whose_valve_never_opened_is_free_again(tmp_path):
    sprayed(tmp_path, freed=STROKES[1:])
    assert barred(tmp_path)["start"] == pytest.approx([10 + 5j], abs=0.001)


@pytest.mark.parametrize("write", [sprayed, sprayed_by_version_1])
@pytest.mark.parametrize(
    "spoil", [lambda data: bytes(len(data)), lambda data: b"x" + data, lambda data: data[1:], lambda _: b"", None]
)
def test_a_damaged_record_is_refused_until_it_is_too_old_to_matter(tmp_path, write, spoil):
    path = write(tmp_path)
    path.write_bytes(spoil(path.read_bytes())) if spoil else (path.unlink(), path.mkdir())
    with pytest.raises(InputError, match=rf"{path.name}: .*not known what was sprayed"):
        barred(tmp_path)
    assert not len(barred(tmp_path, hours_later=72))


@given(st.integers(0, 3 * 52 * 8 - 1))
def test_any_flipped_bit_is_noticed(tmp_path_factory, bit):
    path = sprayed(folder := tmp_path_factory.mktemp("log"))
    data = bytearray(path.read_bytes())
    data[bit // 8] ^= 1 << bit % 8
    path.write_bytes(data)
    assert "damaged" in TreatedGround(folder, 24).problem(NOON_S)


def test_a_row_cut_by_a_power_failure_leaves_the_rest(tmp_path):
    path = sprayed(tmp_path)
    path.write_bytes(path.read_bytes()[:-5])
    assert len(barred(tmp_path)) == 2


def test_a_file_from_the_future_does_not_hide_todays(tmp_path):
    sprayed(tmp_path)
    writer = LogWriter()
    TreatedGroundWriter(tmp_path / "x", tmp_path, writer, ["a"], Origin(0, 1), 2 * NOON_S).add(STROKES, 2 * NOON_S)
    writer.close()
    assert len(barred(tmp_path)) == 3
