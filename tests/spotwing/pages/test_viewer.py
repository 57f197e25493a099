import base64
import io
import re
from contextlib import closing

import numpy as np
import pytest
import shapely
from msgspec.structs import replace
from PIL import Image

from edge.ground.local_frame import LocalFrame
from edge.ground.origin import Origin
from edge.ground.zones.permitted import Zones
from spotwing.maps.ground import CellWindow
from spotwing.maps.prescription import prescribe
from spotwing.pages import mosaic as mosaics
from spotwing.pages.mosaic import Mosaic
from spotwing.pages.plan import write_plan_page
from spotwing.pages.survey import write_map_page
from spotwing.pages.viewer import Scene
from tests.edge.status.browser import CHROMIUM, LAPTOP, Phone
from tests.spotwing.maps.grounds import ground_with
from tests.spotwing.planning.fields import planned, rig_with

TEXT = '</script><img src=x onerror="document.title=1">'
VIEWER = "document.querySelector('figure').viewer"
RED, GREEN, BLUE, YELLOW = (200, 30, 30), (30, 200, 30), (30, 30, 200), (200, 200, 30)


def quartered(side=400):
    """Red at the top left, then clockwise green, blue and yellow."""
    return np.array([[RED, GREEN], [YELLOW, BLUE]], np.uint8).repeat(side // 2, 0).repeat(side // 2, 1)


def colour_in(mosaic, north_m, east_m):
    (tile_row, row), (tile_column, column) = (divmod(int(each // mosaic.pixel_m), 256) for each in (north_m, east_m))
    return mosaic.tiles[tile_row, tile_column].getpixel((column, 255 - row))


def test_a_photo_taken_facing_east_lies_on_its_side():
    mosaic = Mosaic(0.01)
    mosaic.add(quartered(), [4 + 4j, -4 + 4j, -4 - 4j, 4 - 4j])
    assert [colour_in(mosaic, *at)[:3] for at in ((2, 2), (-2, 2), (-2, -2), (2, -2))] == [RED, GREEN, BLUE, YELLOW]
    assert colour_in(mosaic, 4.3, 0)[3] == 0


def test_a_mosaic_grows_coarser_and_keeps_what_it_had(monkeypatch):
    monkeypatch.setattr(mosaics, "MOST_TILES", 12)
    mosaic = Mosaic(0.01)
    for east_m in range(0, 160, 8):
        mosaic.add(quartered(), np.array([4 - 4j, 4 + 4j, -4 + 4j, -4 - 4j]) + 1j * east_m)
    mosaic.add(quartered(), [np.nan, 1, 1j, 1 + 1j])
    assert len(mosaic.tiles) <= 12 and {colour_in(mosaic, 2, east_m)[:3] for east_m in range(-2, 150, 8)} == {RED}


def test_scattered_misses_keep_their_share_at_every_level_of_detail():
    codes = 1 + (np.random.default_rng(0).random((2000, 2000)) < 0.05)
    scene = Scene(Origin(0, 0))
    scene.cells("Spray", 0.05, [(-300, 77, codes)], {1: ("clean", "#00ff00"), 2: ("missed", "#ff0000")})
    levels = scene.layers[0]["levels"]
    assert len(levels) == 2
    for level in levels:
        pictures = [Image.open(io.BytesIO(base64.b64decode(tile["picture"][22:]))) for tile in level["tiles"]]
        red = sum(np.count_nonzero(np.asarray(picture.convert("RGBA"))[..., 0]) for picture in pictures)
        assert red * level["pixel_m"] ** 2 == pytest.approx(0.05 * 100**2, rel=0.03)


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if not CHROMIUM:
        pytest.skip("needs Chromium")
    with closing(Phone("data:text/html,", tmp_path_factory.mktemp("browser"))) as phone:
        yield phone


@pytest.fixture(params=[(360, 740), LAPTOP], ids=["phone", "laptop"])
def screen(browser, request):
    browser.resize(*request.param)
    browser.errors.clear()
    yield browser
    assert not browser.errors and browser.value("document.documentElement.scrollWidth") <= request.param[0]


@pytest.fixture(scope="module")
def survey(tmp_path_factory):
    """20 m square, with one weed 5 m north and 12 m east of its corner."""
    path = tmp_path_factory.mktemp("survey") / "map.html"
    ground = ground_with(CellWindow(0, 0, 80, 80), {(20, 48): 1}, local_frame=LocalFrame(50.0, 8.0), cell_m=0.25)
    ground.classes = (TEXT, *ground.classes[1:])
    mosaic, zones = Mosaic(0.01), Zones(shapely.box(0, 0, 20, 20), shapely.Point(3, 17).buffer(1))
    mosaic.add(quartered(), [20, 20 + 20j, 20j, 0])
    write_map_page(path, ground, prescribe(ground, zones, 0.25, 0.3), zones, [(TEXT, "1 ha")], mosaic, TEXT)
    return path.as_uri()


def on_screen(browser, east_m, north_m):
    corner = browser.value(f"{VIEWER}.canvas.getBoundingClientRect().toJSON()")
    x, y = browser.value(f"toScreen({VIEWER}.view, {east_m}, {north_m})")
    return {"x": corner["x"] + x, "y": corner["y"] + y}


def colour_at(browser, east_m, north_m):
    browser.settle()
    pixel = f"{VIEWER}.canvas.getContext('2d').getImageData(...toScreen({VIEWER}.view, {east_m}, {north_m}), 1, 1)"
    return np.array(browser.until(f"((data) => data[3] === 255 && [...data])({pixel}.data)")[:3])


def mouse(browser, *steps):
    for kind, at in steps:
        browser.call("Input.dispatchMouseEvent", type=f"mouse{kind}", button="left", clickCount=1, **at)


def test_a_survey_shows_its_picture_and_a_click_on_a_weed_tells_of_it_as_text(screen, survey):
    screen.open(survey)
    assert np.abs(colour_at(screen, 7, 14) - RED).max() < 25 and np.abs(colour_at(screen, 16, 3) - BLUE).max() < 25
    at = on_screen(screen, 12.1, 5.1)
    mouse(screen, ("Pressed", at), ("Released", at))
    details = screen.until(f"{VIEWER}.details.innerText")
    assert TEXT in details and "spray" in details and re.search(r"50\.000046\d, 8\.000169", details)
    assert screen.value("document.title") == f"Spotwing map: {TEXT}" and screen.value("document.images.length") == 0
    key = screen.value("document.querySelector('.legend').innerText")
    assert all(name in key for name in ("Picture", "to spray", "not seen", "clean", "weed", "Boundary", "No-spray"))


def test_mouse_touch_and_keys_move_the_map_and_a_layer_can_be_hidden(screen, survey):
    def view():
        screen.settle()
        return screen.value(f"{VIEWER}.view")

    screen.open(survey)
    first, at = view(), on_screen(screen, 10, 10)
    right = at | {"x": at["x"] + 50}
    mouse(screen, ("Pressed", at), ("Moved", right), ("Released", right))
    assert view()["x"] == pytest.approx(10 - 50 / first["scale"], abs=0.1)
    screen.call("Input.dispatchMouseEvent", type="mouseWheel", deltaX=0, deltaY=-300, **right)
    screen.until(f"{VIEWER}.view.scale > {1.9 * first['scale']}")
    assert on_screen(screen, 10, 10) == pytest.approx(right, abs=2)
    for key in ("0", "+", "ArrowUp"):
        screen.call("Input.dispatchKeyEvent", type="keyDown", key=key)
    assert (view()["scale"], view()["y"]) == pytest.approx((2 * first["scale"], 10 + 30 / first["scale"]), rel=0.02)
    for kind, apart in (("touchStart", 20), ("touchMove", 60), ("touchEnd", 60)):
        fingers = [at | {"x": at["x"] + side * apart, "id": side + 1} for side in (-1, 1)]
        screen.call("Input.dispatchTouchEvent", type=kind, touchPoints=fingers)
    assert view()["scale"] == pytest.approx(6 * first["scale"], rel=0.05)
    screen.value(f"{VIEWER}.select(null), document.querySelector('.legend input').click()")
    screen.settle()
    pixel = f"getImageData(...toScreen({VIEWER}.view, 7, 14), 1, 1).data[3]"
    assert screen.value(f"{VIEWER}.canvas.getContext('2d').{pixel}") < 100


def test_a_plan_lists_its_sorties_shows_one_alone_and_prints_with_its_map(screen, tmp_path):
    rig = rig_with(products={"name": TEXT, "rate_l_ha": 100.0})
    plan = planned(rig := replace(rig, field=replace(rig.field, boundary="north.kml")))
    write_plan_page(tmp_path / "plan.html", plan, rig)
    screen.open((tmp_path / "plan.html").as_uri())
    text = screen.value("document.body.innerText")
    assert TEXT in text and f"{plan.litres:.1f} l" in text and text.count("mission-") == len(plan.sorties) > 3
    whole = screen.value(f"{VIEWER}.view.scale")
    screen.value("document.querySelector('tr[data-group=\"2\"]').click()")
    assert screen.value(f"{VIEWER}.view.group") == 2 and screen.value(f"{VIEWER}.view.scale") >= whole
    pdf = screen.pdf()
    assert len(re.findall(rb"/Type /Page\b", pdf)) <= 2 and b"/Subtype /Image" in pdf
