"""One flight with a take-off, turns, two fields, a lost camera and a restart, read in a browser and printed."""

import base64
import dataclasses
import io
import re
import shutil
import subprocess
from contextlib import closing

import numpy as np
import pytest
import shapely
from msgspec.structs import replace
from PIL import Image

from edge.rig.site import Site
from spotwing.pages.report.page import write_report
from spotwing.sim.faults import FAULTS, Fault
from spotwing.sim.layouts import Pictures, as_whole_field
from spotwing.sim.runners.session import simulate
from spotwing.sim.world.oracle import oracle_note
from spotwing.sim.world.truth import HOME, shape_in_degrees
from tests.edge.status.browser import CHROMIUM, LAPTOP, Phone
from tests.spotwing.pages.report.pages import Page
from tests.spotwing.sim.scenes import CLASSES, GSD_MM, SMALL_RIG, ribbon, spots

TEXT = '</script><img src=x onerror="document.title=1">'
VIEWER = "document.querySelector('figure').viewer"


def restart_with_no_camera(world, flight, on):
    """Later, over the middle of the other field, the camera is lost."""
    FAULTS["companion-restart"].switch(world, flight, on)
    if not on:
        newest, (south_m, _, north_m, _) = world.shutter.newest, world.scenario.outlines[0].bounds
        east_m = world.scenario.track(world.wire.now_s).east_m

        def newest_unless_lost(now_s):
            state = world.scenario.track(now_s)
            world.shutter.lost = abs(state.east_m - east_m) > 2.5 and abs(state.north_m - (south_m + north_m) / 2) < 5
            return newest(now_s)

        flight._camera._newest = world.shutter.newest = newest_unless_lost


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    grass, broadleaf = (replace(product, rate_l_ha=100.0, compatible_with=()) for product in SMALL_RIG.products)
    rig = replace(
        SMALL_RIG, products=(replace(grass, name=TEXT), broadleaf), limits=replace(SMALL_RIG.limits, fix_type=6)
    )
    site = Site(tuple(shape_in_degrees(HOME, shapely.box(0, east_m, 28, east_m + 2.9)) for east_m in (0, 4)))
    pictures = Pictures(ribbon(10, spots), CLASSES, GSD_MM, 200)
    scenario = as_whole_field(pictures, rig, oracle_note(CLASSES, "soybean"), site)
    out = tmp_path_factory.mktemp("flights") / "north-paddock"
    return simulate(dataclasses.replace(scenario, oracle=True), fault=Fault(restart_with_no_camera), out=out).logs


@pytest.fixture(scope="module")
def report(logs):
    return write_report(logs[0])


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if not CHROMIUM:
        pytest.skip("needs Chromium")
    with closing(Phone("data:text/html,", tmp_path_factory.mktemp("browser"))) as phone:
        yield phone


@pytest.fixture(params=[(360, 740), LAPTOP], ids=["phone", "laptop"])
def screen(browser, report, request):
    browser.resize(*request.param)
    browser.open(report.as_uri())
    yield browser
    assert not browser.errors and browser.value("document.documentElement.scrollWidth") <= request.param[0]


def boxes(screen, selector):
    return screen.value(
        f"[...document.querySelectorAll('{selector}')].map((each) => each.getBoundingClientRect().toJSON())"
    )


def click(screen, x, y):
    for kind in ("Pressed", "Released"):
        screen.call("Input.dispatchMouseEvent", type=f"mouse{kind}", button="left", clickCount=1, x=x, y=y)


def test_either_log_of_a_restart_gives_the_report_of_the_whole_flight(logs, report):
    first, second = Page(report), Page(write_report(logs[1]))
    assert first.text == second.text and "north-paddock and flight-0001" in first.text
    assert {"Spotwing not running", "camera silent", "start-up"} <= first.column("holds", 1).keys()
    assert len(re.findall(r"Field \S+, \S+ \(WGS 84\)", first.text)) == 2


def test_the_first_screen_says_what_was_saved_and_missed_and_why(screen):
    assert boxes(screen, "#summary + p")[0]["bottom"] < screen.value("innerHeight")
    text = screen.value("document.body.innerText")
    assert re.search(r"saved against a blanket.*was missed.*that mattered.*main cause of misses", text, re.DOTALL)
    assert "Hold: camera silent" in text and "Hold: start-up" not in text
    assert TEXT in text and screen.value("document.images.length") == 0 and screen.value("document.title") != "1"


def test_a_click_on_a_missed_weed_shows_its_picture_place_score_and_cause(screen, report):
    east_m, north_m, *_ = Page(report).layers["Weeds missed"]["markers"][0]
    screen.value(f"{VIEWER}.show({east_m}, {north_m}), {VIEWER}.canvas.scrollIntoView({{block: 'center'}})")
    screen.settle()
    (canvas,) = boxes(screen, "canvas")
    click(screen, canvas["x"] + canvas["width"] / 2, canvas["y"] + canvas["height"] / 2)
    details = " ".join(screen.until(f"{VIEWER}.details.innerText").split())
    assert re.search(r"(grass|broadleaf) Sprayed no: \w.* Score 1\.00 .* Place -35\.36\d+, 149\.16\d+", details)
    picture = base64.b64decode(screen.value("document.images[0].src").partition(",")[2])
    assert np.asarray(Image.open(io.BytesIO(picture))).std() > 5


def test_the_time_axis_is_labelled_and_a_hold_on_it_leads_to_its_place(screen):
    labels, (axis,) = boxes(screen, ".axis span"), boxes(screen, ".axis")
    edges = [edge for label in labels for edge in (label["left"], label["right"])]
    assert len(labels) >= 2 and [*edges, axis["right"]] == sorted([*edges, axis["right"]])
    bar = "document.querySelector('.mattered i')"
    screen.value(f"{bar}.click()")
    assert screen.value(f"{VIEWER}.view.y") == screen.value(f"Number({bar}.dataset.north)")
    key = screen.value("document.querySelector('.legend').innerText")
    assert all(name in key for name in ("Simulated field", "Boundary", "Track", "Hold: camera silent", "Weed missed"))


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs Poppler")
@pytest.mark.parametrize("paper", ["A4", "Letter"])
def test_the_spray_record_prints_whole_on_one_page(screen, paper):
    def printed():
        text = subprocess.run(
            ["pdftotext", "-layout", "-", "-"], input=screen.pdf(paper), capture_output=True, check=True
        )
        return [" ".join(page.split()) for page in text.stdout.decode().split("\f")[:-1]]

    *_, last = pages = printed()
    screen.value("document.documentElement.classList.add('record-only')")
    assert len(pages) > 1 and printed() == [last]
    assert last.startswith("Spray record: north-paddock and flight-0001 Simulated") and last.endswith("Signature")
    assert re.search(r"Spraying [\d-]+ [\d:]+ to [\d:]+", last) and "Open, s" in last and "broadleaf" in last
