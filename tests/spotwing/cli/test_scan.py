"""`scan`, `eval`, `inspect` and the command line around them, with the `green` model."""

import csv
import io
import json
import re
import shutil
import subprocess
import sys
from dataclasses import replace

import av
import msgspec
import numpy as np
import pytest
from PIL import Image

from edge.bundle.archive import read_bundle, write_bundle
from spotwing.cli.main import COMMANDS
from tests.spotwing.setup.calling import spotwing

SOIL, LEAF = (137, 109, 88), (90, 140, 60)


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def picture(share=0.25, size=(128, 64)):
    drawn = Image.new("RGB", size, SOIL)
    drawn.paste(LEAF, (0, 0, int(share * size[0]), size[1]))
    return drawn


def save(path, drawn=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    (drawn or picture()).save(path)


def records(text):
    return [json.loads(line) for line in text.splitlines()]


def green_with(path, **fields):
    bundle = read_bundle("green")
    write_bundle(replace(bundle, manifest=msgspec.structs.replace(bundle.manifest, **fields)), path)
    return path


@pytest.mark.parametrize("threads", [1, 3])
def test_a_folder_is_scanned_in_order_and_a_bad_photo_does_not_stop_it(tmp_path, threads):
    for number in range(1, 12):
        save(tmp_path / f"{number}.png", picture(number / 16))
    (tmp_path / "5.png").write_bytes(b"")
    status, out, err = spotwing("scan", ".", "--model", "green", "--jsonl", "--threads", threads)
    assert status == 1 and "5.png: the file is empty" in err
    found = [(line["source"], line["width"], line["height"], line["cover"]["plant"]) for line in records(out)]
    assert found == [(f"{number}.png", 128, 64, number / 16) for number in range(1, 12) if number != 5]


def test_photos_with_the_same_stem_each_get_their_own_mask(tmp_path):
    for name, share in {"a/x.png": 0.25, "a/x.bmp": 0.5, "b/X.png": 0.75, "b/y.png": 1}.items():
        save(tmp_path / name, picture(share))
    for _ in range(2):  # the second scan neither reads nor refuses the first one's outputs
        assert spotwing("scan", ".", "--model", "green", "--out", "out")[0] == 0
    shares = {path.stem: np.asarray(Image.open(path)).mean() for path in (tmp_path / "out/masks").iterdir()}
    assert shares == {"a-x-png": 0.25, "a-x-bmp": 0.5, "b-X-png": 0.75, "y": 1}
    overlay = np.asarray(Image.open(tmp_path / "out/overlays/a-x-png.jpg"), int)
    assert np.abs(overlay[:, 48:] - SOIL).max() < 6 and np.abs(overlay[:, :16] - LEAF).max() > 20


def test_a_scan_never_replaces_a_data_sets_labels(tmp_path):
    save(tmp_path / "images/x.jpg")
    save(tmp_path / "masks/x.png", Image.new("L", (128, 64), 3))
    status, _, err = spotwing("scan", "images", "--model", "green", "--out", ".")
    assert status == 2 and "would be replaced" in err
    assert Image.open(tmp_path / "masks/x.png").getextrema() == (3, 3)


def test_names_stay_text_in_a_spreadsheet(tmp_path):
    save(tmp_path / '=1+1, "é".png')
    (row,) = csv.DictReader(io.StringIO(spotwing("scan", ".", "--model", "green", "--csv")[1]))
    assert row["source"] == '\'=1+1, "é".png' and row["cover plant"] == "0.25"
    assert spotwing("scan", ".", "--model", "green", "--csv", "table.csv")[0] == 0
    assert list(csv.DictReader(io.StringIO((tmp_path / "table.csv").read_text("utf-8-sig")))) == [row]


def test_fine_photos_are_read_reduced_and_still_give_a_full_size_mask(tmp_path):
    save(tmp_path / "x.jpg", picture(size=(1025, 515)))
    model = green_with(tmp_path / "scaled.spotwing", gsd_mm=4.0)
    assert spotwing("scan", "x.jpg", "--model", model, "--gsd-mm", 1, "--out", "out")[0] == 0
    mask = np.asarray(Image.open(tmp_path / "out/masks/x.png"))
    assert mask.shape == (515, 1025) and mask[:, :248].all() and not mask[:, 264:].any()
    status, _, err = spotwing("scan", "x.jpg", "--model", model, "--gsd-mm", 40)
    assert status == 2 and "works from 0.25 to 10 mm a pixel" in err


def test_a_black_photo_is_not_seen_rather_than_clean(tmp_path):
    save(tmp_path / "x.png", Image.new("RGB", (64, 64)))
    (line,) = records(spotwing("scan", "x.png", "--model", "green", "--jsonl")[1])
    assert line["not_seen"] == 1 and line["cover"] == {"soil": 0, "plant": 0}


def test_another_crop_is_not_seen_until_guesses_are_asked_for(data):
    photo = min((data / "blackgram-diseases/test/healthy").iterdir())
    _, out, err = spotwing("scan", photo, "--jsonl")
    assert records(out)[0]["not_seen"] > 0.5 and "spotwing train" in err and "--guess" in err
    _, out, err = spotwing("scan", photo, "--jsonl", "--guess")
    assert records(out)[0]["not_seen"] < 0.05 and not err


def test_lesions_are_given_as_a_share_of_the_leaf():
    from edge.vision.findings import Findings
    from spotwing.scanning.records import as_record
    from spotwing.scanning.workers import Result

    cover = {"background": 0.6, "leaf": 0.3, "lesion": 0.1}
    manifest = msgspec.structs.replace(read_bundle("green").manifest, classes=tuple(cover), weeds=(), thresholds={})
    record = as_record(Result("x", None, 1, 1, 0.0, Findings(cover=cover), False), manifest)
    assert record["lesion_share"] == pytest.approx(0.25)


def test_each_frame_of_a_video_gets_a_line(tmp_path):
    with av.open(str(tmp_path / "v.MP4"), "w") as video:
        stream = video.add_stream("mpeg4", 10, width=128, height=64)
        for share in (0.25, 0.5, 0.75):
            video.mux(stream.encode(av.VideoFrame.from_image(picture(share))))
        video.mux(stream.encode())
    lines = records(spotwing("scan", "v.MP4", "--model", "green", "--jsonl", "--threads", 2)[1])
    assert [(line["frame"], round(line["cover"]["plant"], 2)) for line in lines] == [(0, 0.25), (1, 0.5), (2, 0.75)]


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
@pytest.mark.parametrize("model", ["green", "soybean"])
def test_the_smallest_budget_that_a_refusal_names_is_kept(tmp_path, model):
    save(tmp_path / "1.jpg", picture(size=(4000, 3000)))
    shutil.copy(tmp_path / "1.jpg", tmp_path / "2.jpg")
    code = "import atexit; from edge.vision.memory import peak_mb; atexit.register(lambda: print(peak_mb()))\n"
    command = [sys.executable, "-c", code + "import spotwing.cli.main as m; m.main()", "scan", tmp_path]
    command += ["--model", model, "--threads", "2", "--out", tmp_path / "out", "--provider", "cpu", "--memory-mb"]
    refusal = subprocess.run([*command, "20"], capture_output=True, text=True)
    assert refusal.returncode == 2 and not (tmp_path / "out").exists()
    least = re.findall(r"\d+", refusal.stderr)[-1]
    scan = subprocess.run([*command, least], capture_output=True, text=True, check=True)
    assert float(scan.stdout.split()[-1]) <= int(least)


def test_eval_scores_the_test_split_and_draws_its_plots(tmp_path):
    for split, labelled in (("train", 0), ("test", 64)):
        save(tmp_path / f"d/{split}/images/x.png")
        save(tmp_path / f"d/{split}/masks/x.png", Image.fromarray(np.uint8(np.mgrid[:64, :128][1] < labelled)))
    (tmp_path / "d/classes.txt").write_text("soil\n$\\weed$")
    status, out, _ = spotwing("eval", "green", "d", "--json", "--out", "plots")
    (scores,) = records(out)
    assert status == 0 and scores["pixel_accuracy"] == 0.75 and scores["by_class"]["plant"]["iou"] == 0.5
    assert scores["mean_iou"] == pytest.approx((2 / 3 + 1 / 2) / 2)
    assert {path.name for path in (tmp_path / "plots").iterdir()} == {"confusion.png"}


def test_inspect_shows_a_strangers_text_without_its_control_characters(tmp_path):
    model = green_with(tmp_path / "m", credit="Ann\x1b[2J", gsd_mm=2.0, metrics={"val_mean_iou": 0.5})
    status, out, _ = spotwing("inspect", model)
    assert status == 0 and "\x1b" not in out
    assert all(part in out for part in ("soil, plant", "2 mm a pixel", "Ann", "val_mean_iou", " MB"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("scna", "Did you mean scan?"),
        ("scan none.jpg --model green", "none.jpg: No such file"),
        ("scan . --model green", "holds no photos"),
        ("scan x.jpg --model none", "neither a bundle file nor a built-in"),
        ("scan x.jpg --gsd-mm nan", "not a positive number"),
        ("scan x.jpg --threads 0", "--threads"),
        ("eval green .", "holds no masks"),
        ("train forest . --out m", "forest"),
    ],
)
def test_a_wrong_call_exits_with_2_and_says_why(arguments, message):
    status, out, err = spotwing(*arguments.split())
    assert (status, out) == (2, "") and message in err


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    monkeypatch.delitem(sys.modules, "edge.camera.video", raising=False)
    (tmp_path / "v.mp4").touch()
    status, _, err = spotwing("scan", "v.mp4", "--model", "green")
    assert status == 2 and "pip install 'spotwing[video]'" in err


def test_every_command_has_help_and_none_loads_a_heavy_library_for_it():
    code = f"""
import contextlib, sys
from spotwing.cli.main import main
for name in {list(COMMANDS)}:
    with contextlib.suppress(SystemExit):
        main([name, "--help"])
sys.exit(", ".join({{"numba", "onnxruntime", "torch", "pymavlink"}} & set(sys.modules)) or None)
"""
    shown = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (shown.returncode, shown.stderr) == (0, "") and shown.stdout.count("Usage: spotwing") == len(COMMANDS)


def test_photos_with_the_longest_names_each_get_their_outputs(tmp_path):
    for folder in "ab":
        save(tmp_path / "in" / folder / f"{'x' * 251}.png")
    assert spotwing("scan", "in", "--model", "green", "--out", "found")[0] == 0
    assert [len(list((tmp_path / "found" / kind).iterdir())) for kind in ("masks", "overlays")] == [2, 2]
