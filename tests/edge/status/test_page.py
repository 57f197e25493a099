import http.client
import io
import json
import socket
import time
from contextlib import ExitStack, closing

import numpy as np
import pytest
from msgspec.structs import replace
from PIL import Image

from edge.camera.frames import Frame
from edge.ground.optics import Lens
from edge.ground.pose import Pose
from edge.log.records import Look, Patch, Tick
from edge.rig.schema import StatusServer
from edge.spray.interlocks import Conditions, Hold
from edge.spray.targets import product_targets
from edge.status.page import StatusPage
from edge.status.preview import Preview
from spotwing.setup.reference import reference_rig
from tests.edge.camera.cameras import wait_for
from tests.edge.status.browser import CHROMIUM, Phone

POSE = Pose(0.0, 0.0, 0.0, 4.0, north_m_s=3.0, east_m_s=4.0)
STATE = "hold: camera silent (<img src=x onerror=alert(1)>)"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def fetch(port, path, method="GET", **headers):
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        connection.request(method, path, headers=headers)
        response = connection.getresponse()
        return response.status, response.read()


def tick_at(time_s):
    """Section 0 is asked for and confirmed open; section 1 is only asked for."""
    windows = [(time_s, time_s + 0.3)] * 2 + [None] * 6
    conditions = Conditions(mode="AUTO")
    return Tick(time_s, 0, POSE, conditions, None, [time_s], Hold.CAMERA, windows, [(time_s, 1)], [], 0, 0, 0, 0.0)


class Vehicle:
    """Posts ticks and frames as a flight does. The left half of the middle strip is grass."""

    def __init__(self, folder):
        self.port, self.frames_read = free_port(), 0
        rig = replace(reference_rig(), lens=Lens(400, 300, 200.0), status=StatusServer(port=self.port))
        self.page = StatusPage(rig, folder, wet=False)
        targets = product_targets(rig.products, ("soil", "grass", "broadleaf"), {}, None)
        self.preview = Preview(rig, targets, self.page.previews)
        scores = np.zeros((10, 40, 3), np.uint8)
        scores[:, :20, 1] = scores[:, 20:, 0] = 255
        self._patch = Patch.of((0, 100, 400, 200), (0, 100, 400, 200), scores, np.ones((10, 40), np.bool_))
        self._time_s = 0.0

    def step(self):
        self._time_s += 0.1
        self.page.post(tick_at(self._time_s), STATE)
        look = Look(self._time_s, 1, self._time_s, 0, POSE, None, [self._patch], None, 1.0)
        self.preview(Frame(1, self._time_s, self._pixels), look)

    def _pixels(self, regions):
        self.frames_read += 1
        return np.full((300, 400, 3), (120, 90, 60), np.uint8)


@pytest.fixture
def vehicle(tmp_path):
    vehicle = Vehicle(tmp_path)
    yield vehicle
    vehicle.page.close()


def test_frames_are_read_only_while_someone_watches_and_weeds_are_tinted(vehicle):
    for _ in range(50):
        vehicle.step()
    assert vehicle.frames_read == 0
    jpeg = wait_for(lambda: vehicle.step() or fetch(vehicle.port, "/frame.jpg")[1])
    picture = np.asarray(Image.open(io.BytesIO(jpeg))).astype(int)
    assert np.abs(picture[30, 100] - (120, 90, 60)).max() < 8
    assert picture[150, 100, 0] - picture[150, 100, 1] > 120 > picture[150, 300, 0] - picture[150, 300, 1]
    for _ in range(40):
        vehicle.step()
    read = vehicle.frames_read
    for _ in range(50):
        vehicle.step()
    assert vehicle.frames_read == read


def test_clients_that_stall_hold_up_neither_the_flight_nor_the_next_client(vehicle):
    with ExitStack() as stack:
        for _ in range(40):
            stack.enter_context(socket.create_connection(("127.0.0.1", vehicle.port))).sendall(b"GET /fra")
        assert wait_for(lambda: vehicle.step() or json.loads(fetch(vehicle.port, "/status.json")[1])["state"]) == STATE


def test_a_page_process_that_hangs_never_blocks_the_valve_loop(vehicle):
    vehicle.page._process.send_signal(19)  # SIGSTOP
    for step in range(5000):  # far more than the socket holds; a post that waited would hang the test
        vehicle.page.post(tick_at(float(step)), STATE)
    assert vehicle.page._posted_s == 4999


def test_the_page_is_read_only_and_serves_nothing_else(vehicle):
    assert [fetch(vehicle.port, "/status.json", method)[0] for method in ("POST", "PUT", "DELETE")] == [501] * 3
    assert fetch(vehicle.port, "/server.py")[0] == 404
    assert fetch(vehicle.port, "/", Host="example.com")[0] == 403
    assert fetch(vehicle.port, "/", Host="raspberrypi.local:8080")[0] == 200
    assert reference_rig().status.host == "127.0.0.1"


def test_a_silent_valve_loop_is_not_shown_as_its_last_state(vehicle):
    wait_for(lambda: vehicle.step() or json.loads(fetch(vehicle.port, "/status.json")[1])["state"])
    wait_for(lambda: time.sleep(0.2) or "valves" not in json.loads(fetch(vehicle.port, "/status.json")[1]))


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
def test_a_phone_with_no_internet_shows_the_state_as_text_and_then_the_loss_of_contact(vehicle, tmp_path):
    snapshot = """({
        texts: Object.fromEntries([...document.querySelectorAll("h1, dd")].map((e) => [e.id, e.textContent])),
        valves: [...document.querySelectorAll("li")].map((e) => e.className),
        picture: document.images[0].hidden ? 0 : document.images[0].naturalWidth,
        width: document.documentElement.scrollWidth,
    })"""

    def shown_when(ready):
        time.sleep(0.1)
        shown = phone.value(snapshot)
        return shown and ready(shown) and shown

    def flying():
        for _ in range(25):
            vehicle.step()
        return shown_when(lambda shown: shown["picture"] and shown["texts"]["rate"].startswith("10"))

    with closing(Phone(vehicle.page.url, tmp_path / "browser")) as phone:
        shown = wait_for(flying, 240)
        vehicle.page.close()
        lost = wait_for(
            lambda: shown_when(lambda shown: "no contact" in shown["texts"]["state"] and not shown["picture"])
        )
    texts = shown["texts"]
    assert (texts["state"], texts["speed"], texts["height"], texts["wet"]) == (STATE, "5.0 m/s", "4.0 m", "dry run")
    assert texts["disk"].endswith(" GB")
    assert shown["valves"] == ["open", "wanted", *["closed"] * 6]
    assert (shown["picture"], shown["width"]) == (400, 360)
    assert lost["valves"] == []
