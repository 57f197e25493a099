import numpy as np
import pytest
from PIL import Image

from edge.bundle.archive import write_bundle
from spotwing.sim.inputs import data_scenario
from spotwing.sim.runners.session import simulate
from tests.edge.vision.detection.graphs import bundled, yolo


@pytest.mark.parametrize("masks", [False, True], ids=["boxes", "outlines"])
def test_an_imported_yolo_wets_the_weeds_and_little_else(tmp_path, masks):
    random = np.random.default_rng(0)
    for folder in ("images", "masks"):
        (tmp_path / "field" / folder).mkdir(parents=True)
    (tmp_path / "field/classes.txt").write_text("soil\nred\n")
    for frame in range(8):
        rgb, mask = random.integers(60, 120, (320, 320, 3), np.uint8), np.zeros((320, 320), np.uint8)
        if frame % 2:
            left, top = random.integers(20, 270, 2)
            rgb[top : top + 30, left : left + 30, 0], mask[top : top + 30, left : left + 30] = 255, 1
        Image.fromarray(rgb).save(tmp_path / f"field/images/{frame}.png")
        Image.fromarray(mask).save(tmp_path / f"field/masks/{frame}.png")
    write_bundle(bundled(yolo("v8", masks), tmp_path, gsd_mm=4.8, weeds=("red",)), tmp_path / "red.spotwing")
    figures = simulate(data_scenario(tmp_path / "field", str(tmp_path / "red.spotwing"))).figures
    assert figures["weed_hit"] > 0.95
    assert figures["area_sprayed"] < 0.1
