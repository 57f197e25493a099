import io
import json
import zipfile
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge.bundle.archive import Bundle, pack_array, read_bundle, read_manifest, write_bundle
from edge.bundle.builtins import builtin_names, locate
from edge.bundle.manifest import Manifest
from edge.errors import InputError
from edge.vision import green
from edge.vision.loading import load_model
from export.sealing import check_parity

MANIFEST = Manifest(name="é", task="mask", engine="green", classes=("soil", "weed"), weeds=("weed",))
WEIGHTS = np.arange(6, dtype=np.float32).reshape(2, 3)


def rezipped(folder, members=None, **fields):
    """Return a copy of `green` with members or manifest fields changed behind the checksums' back."""
    with zipfile.ZipFile(locate("green")) as archive:
        content = {name: archive.read(name) for name in archive.namelist()}
    content["manifest.json"] = json.dumps(json.loads(content["manifest.json"]) | fields)
    with zipfile.ZipFile(folder / "changed.spotwing", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in (content | (members or {})).items():
            if member is not None:
                archive.writestr(name, member)
    return folder / "changed.spotwing"


def test_a_bundle_comes_back_as_written_and_always_has_the_same_bytes(tmp_path):
    for name in "ab":
        write_bundle(Bundle(MANIFEST, {"w.npy": pack_array(WEIGHTS.T)}), tmp_path / name)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    assert (read_bundle(tmp_path / "a").array("w.npy", np.float32, (3, None)) == WEIGHTS.T).all()
    assert read_manifest(tmp_path / "a").name == "é"


def test_a_failed_write_leaves_the_earlier_bundle(tmp_path):
    write_bundle(Bundle(MANIFEST, {}), tmp_path / "a")
    before = (tmp_path / "a").read_bytes()
    with pytest.raises(InputError):
        write_bundle(Bundle(Manifest(name="x", task="dance", engine="green", classes=("a",)), {}), tmp_path / "a")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


@pytest.mark.parametrize(
    ("members", "fields", "cause"),
    [
        ({}, {"format_version": 2, "novelty": 1}, "format 2 is newer than 1. Upgrade"),
        ({}, {"engine": "os.system"}, "needs the engine 'os.system'"),
        ({}, {"weeds": ["thistle"]}, "'thistle' is not one of the classes"),
        ({}, {"thresholds": {"plant": 0}}, "thresholds must be above 0"),
        ({}, {"task": "class"}, "gives masks, not class"),
        ({}, {"settings": {"sensitivity": 0.5, "smallest_px": 10**9}}, "smallest_px"),
        ({"check/tolerance.npy": pack_array(np.float32(9))}, {}, "does not match its checksum"),
        ({"check/picture.npy": None}, {}, "check/picture.npy is missing"),
        ({"manifest.json": None}, {}, "manifest.json is missing"),
        ({"manifest.json": "[" * 100_000}, {}, "damaged"),
        ({"bomb": bytes(2**27 // 8 * 5)}, {}, "would unpack to"),
    ],
)
def test_a_bad_bundle_is_refused_with_its_name_and_the_cause(tmp_path, members, fields, cause):
    with pytest.raises(InputError, match=rf"changed\.spotwing: .*{cause}"):
        load_model(rezipped(tmp_path, members, **fields))


@settings(max_examples=150)
@given(st.integers(-700, 900), st.integers(1, 255), st.booleans())
def test_a_flipped_byte_or_a_cut_gives_a_message_or_the_same_model(tmp_path_factory, place, flip, cut):
    content, path = bytearray(locate("green").read_bytes()), tmp_path_factory.getbasetemp() / "flipped.spotwing"
    content[place] ^= flip
    path.write_bytes(content[:place] if cut else content)
    with suppress(InputError):
        assert load_model(path).manifest == read_manifest("green")


def saved(array, **options):
    np.save(content := io.BytesIO(), array, **options)
    return content.getvalue()


@pytest.mark.parametrize(
    ("member", "cause"),
    [
        (saved(np.array([print], object), allow_pickle=True), "holds object"),
        (saved(WEIGHTS).replace(b"(2, 3), }" + b" " * 10, b"(20000000000, 3), }"), "not as long as its header"),
        (saved(WEIGHTS[:, :2].copy()), r"shape \(2, 2\)"),
        (saved(WEIGHTS + np.float32("nan")), "not finite"),
        (b"text", "not a NumPy array"),
    ],
)
def test_arrays_are_checked_before_a_kernel_sees_them(member, cause):
    with pytest.raises(InputError, match=cause):
        Bundle(MANIFEST, {"w.npy": member}).array("w.npy", np.float32, (None, 3))


def test_the_self_check_forgives_rounding_but_not_swapped_channels(monkeypatch):
    probe = green.GreenModel.probe
    monkeypatch.setattr(green.GreenModel, "probe", lambda model, rgb: probe(model, rgb) * np.float32(1.004))
    load_model("green")
    monkeypatch.setattr(green.GreenModel, "probe", lambda model, rgb: probe(model, rgb[..., ::-1]))
    with pytest.raises(InputError, match="green: failed its self-check"):
        load_model("green")


def test_a_bundle_without_a_self_check_is_refused():
    with pytest.raises(InputError, match="is missing"):
        load_model(replace(read_bundle("green"), members={}))


def test_parity_refuses_a_difference_and_nan():
    assert check_parity("net", [1, 2], [1, 2.001], 0.01) == pytest.approx(0.001)
    for wrong in ([1, 2.1], [1, np.nan], [1]):
        with pytest.raises(InputError, match="Nothing was written"):
            check_parity("net", [1, 2], wrong, 0.01)


@pytest.mark.parametrize("name", builtin_names())
def test_every_built_in_passes_its_self_check(name):
    assert load_model(name).classes == read_manifest(name).classes


def test_a_built_in_name_may_be_in_any_case():
    assert read_manifest("Green") == read_manifest("green")


def test_a_misspelt_name_gets_a_suggestion():
    with pytest.raises(InputError, match=r"Did you mean green\?"):
        read_manifest("gren")
