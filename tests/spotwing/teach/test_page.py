import json
import threading
import urllib.error
import urllib.request

import pytest

from spotwing.teach.label_folder import LabelFolder
from spotwing.teach.page.server import TeachServer
from tests.edge.camera.cameras import wait_for
from tests.edge.status.browser import CHROMIUM, Phone
from tests.spotwing.teach.fields import CROP_AT, WEED_AT, session_on, taken, write_photos


@pytest.fixture
def server(tmp_path):
    write_photos(tmp_path / "photos")
    (tmp_path / "photos" / "p0.jpg").rename(tmp_path / "photos" / "<b>0.jpg")
    served = TeachServer(session_on(taken(tmp_path / "labels", tmp_path / "photos")))
    thread = threading.Thread(target=served.run, args=(lambda url: None,))
    thread.start()
    yield served
    served.finished.set()
    thread.join()


def saved(tmp_path):
    return LabelFolder(tmp_path / "labels", "beet").answers


def status_of(url, request=None):
    try:
        with urllib.request.urlopen(url, request and json.dumps(request).encode()) as reply:
            return reply.status
    except urllib.error.HTTPError as error:
        with error:
            return error.code


def test_nothing_is_read_or_saved_without_the_whole_address_or_a_sound_request(server, tmp_path):
    bare, answer = server.url.removesuffix(server.root), {"spot": [0, 5, 5], "label": 1}
    assert server.server_address[0] == "127.0.0.1"
    assert status_of(f"{bare}/photo/0") == status_of(f"{bare}/answer", answer) == 403
    assert status_of(f"{server.url}photo/4") == 404
    for change in [{"spot": [4, 5, 5]}, {"spot": [0, 256, 5]}, {"spot": [-1, 5, 5]}, {"label": 3}, {"label": "x"}]:
        assert status_of(f"{server.url}answer", answer | change) == 400
    assert not saved(tmp_path) and status_of(f"{server.url}answer", answer) == 200 and len(saved(tmp_path)) == 1


@pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium")
def test_a_person_answers_mends_undoes_reloads_and_trains(server, tmp_path):
    def text(name):
        return phone.value(f"document.getElementById('{name}').textContent") or ""

    def settle():
        wait_for(lambda: phone.value("document.body.ariaBusy") == "false")

    def press(key):
        phone.call("Input.dispatchKeyEvent", type="keyDown", key=key)
        settle()

    def tap(selector, across=0.5, down=0.5):
        x, y, width, height = phone.value(
            f"{{const e = document.querySelector('{selector}'); e.scrollIntoView();"
            "const b = e.getBoundingClientRect(); [b.x, b.y, b.width, b.height]}"
        )
        for kind in ("mousePressed", "mouseReleased"):
            place = {"x": x + across * width, "y": y + down * height}
            phone.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **place)
        settle()

    def strongest_colour(x, y):
        pixel = phone.value(
            "{const c = document.getElementById('whole');"
            f"[...c.getContext('2d').getImageData({x} / 256 * c.width, {y} / 192 * c.height, 1, 1).data].slice(0, 3)}}"
        )
        return "rgb"[pixel.index(max(pixel))]

    phone = Phone(server.url, tmp_path / "browser")
    try:
        settle()
        assert phone.value("document.documentElement.scrollWidth") <= 360
        press("c")
        assert [answer.class_name for answer in saved(tmp_path)] == ["beet"]
        tap("#train")
        assert "No answer says weed" in text("alert") and not server.finished.is_set()
        press("u")
        while not text("name").startswith("<b>0.jpg"):
            press("ArrowRight")
        tap("#whole", CROP_AT[0] / 256, CROP_AT[1] / 192)
        press("w")
        assert strongest_colour(100, 96) == "r"  # another plant of the row
        tap("#whole", CROP_AT[0] / 256, CROP_AT[1] / 192)
        tap("#classes button")
        assert strongest_colour(100, 96) == "b"
        tap("#whole", WEED_AT[0] / 256, WEED_AT[1] / 192)
        press("w")
        assert [answer.class_name for answer in saved(tmp_path)] == ["beet", "weed"]
        assert saved(tmp_path)[1][1:3] == pytest.approx(WEED_AT, abs=1)
        phone.value("document.getElementById('count').textContent = ''; location.reload()")
        wait_for(lambda: text("count").startswith("2 saved: 0 soil, 1 beet, 1 weed."))
        settle()
        tap("#train")
        assert server.finished.wait(30) and "Training has begun" in text("alert")
    finally:
        phone.close()
