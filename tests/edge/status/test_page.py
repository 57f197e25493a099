import http.client
import io
import json
import math
import signal
import socket
import time
from contextlib import ExitStack, closing

import numpy as np
import pytest
import shapely
from msgspec.structs import replace
from PIL import Image

import spotwing
from edge.camera.frames import Frame
from edge.ground.optics import Lens
from edge.ground.pose import Pose
from edge.log.records import Anchor, Look, Patch, Tick
from edge.rig.schema import StatusServer
from edge.spray.interlocks import first_hold
from edge.spray.sprayer import Spray
from edge.spray.targets import product_targets
from edge.status.page import StatusPage
from edge.status.preview import Preview
from firmware_bridge.checks import Check
from spotwing.setup.reference import reference_rig
from tests.edge.camera.cameras import wait_for
from tests.edge.status.browser import CHROMIUM, LAPTOP, Phone
from tests.edge.status.test_checklist import sound

POSE = Pose(0.0, 0.0, 0.0, 4.0)
MARKUP = "<img src=x onerror=alert(1)>"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def fetch(port, path, method="GET", **headers):
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        connection.request(method, path, headers=headers)
        response = connection.getresponse()
        return response.status, response.read()


class Vehicle:
    """Posts ticks and frames as a flight does. The left half of the middle strip is grass."""

    def __init__(self, folder, wet=True, model=None):
        self.port, self.frames_read, self.time_s = free_port(), 0, 0.0
        rig = reference_rig()
        rig = replace(
            rig,
            boom=replace(rig.boom, sections=rig.boom.sections[::-1]),
            products=(replace(rig.products[0], flow_l_min=1.2, tank_l=10.0), rig.products[1]),
            lens=Lens(400, 300, 200.0),
            status=StatusServer(port=self.port),
        )
        self.page, self.changes = StatusPage(rig, folder / "not yet made", wet, simulated=True), {}
        targets = product_targets(rig.products, ("soil", "grass", "broadleaf"), {}, None)
        if model:
            targets = product_targets([replace(rig.products[0], classes=model.classes[1:])], model.classes, {}, None)
        self.preview = Preview(rig, targets, self.page.previews, model, folder)
        scores = np.zeros((10, 40, 3), np.uint8)
        scores[:, :20, 1] = scores[:, 20:, 0] = 255
        self._patch = Patch.of((0, 100, 400, 200), (0, 100, 400, 200), scores, np.ones((10, 40), np.bool_))
        self.picture = np.full((300, 400, 3), (120, 90, 60), np.uint8)

    def step(self):
        """Output 12, at the right end, is asked for and confirmed open. Output 11 is only asked for."""
        now_s = self.time_s = self.time_s + 0.1
        situation = sound(now_s, **self.changes)._replace(tanks_l=(7.5, None))
        hold, pose, linked = first_hold(situation), situation.pose, situation.conditions.linked
        windows = [None] * 4 + [None if hold else (now_s, now_s + 0.3)] * 2 + [None] * 2
        confirmed = [(now_s, 0 if hold else 1 << 4)] * linked
        finished = [] if hold else [Spray(4, now_s - 0.1, now_s, (pose.north_m - 0.5, 0.75), (pose.north_m, 0.75))]
        arrived = [now_s] * situation.frame_is_fresh
        tick = Tick(
            now_s,
            0,
            pose,
            situation.conditions,
            situation.sight,
            arrived,
            hold,
            windows,
            confirmed,
            finished,
            0,
            0,
            0,
            0.0,
        )
        self.page.post(tick, f"hold: {hold.value}" if hold else "spraying", lambda: situation)
        look = Look(now_s, 1, now_s, 0, *((POSE, None, [self._patch]) if linked else (None, None, [])), None, 1.0)
        self.preview(Frame(1, now_s, self._pixels), look)

    def status(self):
        self.step()
        time.sleep(0.02)
        return json.loads(fetch(self.port, "/status.json")[1])

    def _pixels(self, regions):
        self.frames_read += 1
        return self.picture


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
        wait_for(lambda: vehicle.status()["state"] == "spraying")


def test_a_page_process_that_hangs_never_blocks_the_valve_loop(vehicle):
    vehicle.page._process.send_signal(signal.SIGSTOP)
    for _ in range(3000):  # far more than the socket holds; a post that waited would hang the test
        vehicle.step()
    assert vehicle.page._posted_s > 299


def test_a_page_process_that_dies_is_started_again_with_the_map_so_far(vehicle):
    for _ in range(20):
        vehicle.step()
    before = fetch(vehicle.port, "/coverage?0")[1]
    vehicle.page._process.kill()
    vehicle.page._process.wait()
    assert before.count(b"spray") > 15 and fetch(vehicle.port, "/coverage?0")[1] == before
    wait_for(lambda: vehicle.status()["state"] == "spraying")


def test_the_page_takes_no_orders_in_flight_and_serves_nothing_else(vehicle):
    wait_for(lambda: vehicle.status().get("flying"))
    own = {"X-Requested-With": "status-page"}
    assert [fetch(vehicle.port, path, "POST", **own)[0] for path in ("/save?1.5", "/status.json")] == [409, 404]
    assert [fetch(vehicle.port, "/save?1.5", method)[0] for method in ("POST", "PUT", "GET")] == [403, 501, 404]
    assert fetch(vehicle.port, "/server.py")[0] == 404
    assert fetch(vehicle.port, "/", Host="example.com")[0] == 403
    assert fetch(vehicle.port, "/", Host="raspberrypi.local:8080")[0] == 200
    assert reference_rig().status.host == "127.0.0.1"


def test_a_silent_valve_loop_is_not_shown_as_its_last_state(vehicle):
    wait_for(lambda: vehicle.status().get("valves"))
    wait_for(lambda: time.sleep(0.2) or json.loads(fetch(vehicle.port, "/status.json")[1])["state"] is None)


def test_totals_follow_the_confirmed_outputs(vehicle):
    status = wait_for(lambda: (status := vehicle.status()).get("covered_m2", 0) > 5 and status)
    seconds = status["covered_m2"] / (2 * 5)
    assert seconds > 0.5 and status["saved_share"] == pytest.approx(7 / 8)
    assert status["used_l"] == [pytest.approx(1.2 * seconds / 60), None]


LAYOUT = """(scrollTo(0, 5000), [
    [...valves.querySelector("ul").children].map((valve) => [valve.offsetTop, valve.innerText]),
    header.getBoundingClientRect().top,
    document.documentElement.scrollWidth,
])"""


def showing(phone, vehicle, part, text, then="document.body.innerText"):
    """Fly on until that part of the page has this text, and return another value of the same moment."""
    condition = f"document.getElementById({part!r}).innerText.includes({text!r})"
    return phone.until(f"{condition} && {then}", vehicle.step if vehicle else lambda: None)


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
def test_a_phone_follows_a_flight_from_start_up_to_the_loss_of_contact(vehicle, tmp_path):
    with closing(Phone(vehicle.page.url, tmp_path / "browser")) as phone:
        vehicle.page.starting("loading the model")
        assert "starting" in showing(phone, None, "state", "Starting: loading the model", "header.className")
        vehicle.page.checked([Check("script", False, MARKUP, "Copy it again."), Check("log", True, "has room")], [])
        text = showing(phone, None, "state", "Not ready: script")
        assert MARKUP in text and "Copy it again." in text and phone.value("document.images.length") == 1

        vehicle.page.checked([Check("script", True, "runs")], [])
        vehicle.changes = {"armed": False, "fix_type": 1, "camera_problem": "/dev/video0 is gone"}
        text = showing(phone, vehicle, "state", "Not ready: position, camera")
        assert "fix type 1 from 12 satellites" in text and "needs fix type 3" in text and "/dev/video0 is gone" in text
        vehicle.changes = {"armed": False}
        showing(phone, vehicle, "state", "Ready to spray")

        field = shapely.box(-10, -5, 10, 5 * vehicle.time_s + 40)
        vehicle.page.anchor(Anchor(50.0, 8.0, 0.0, field.wkb, shapely.Point(5, 9).buffer(2).wkb))
        vehicle.changes = {}
        text = showing(phone, vehicle, "valves", "open")
        assert all(part in text for part in ("Spraying", "SIMULATED\nSPRAY", "5.0 m/s", "4.0 m", "7.5 l", "88%"))
        phone.until("coverage.layers?.sprayed.paths.length > 9 && frame.naturalWidth === 400", vehicle.step)
        for size in ((360, 740), (740, 360), LAPTOP):
            phone.resize(*size)
            valves, header_top, width = showing(phone, vehicle, "valves", "open", LAYOUT)
            assert [text for _, text in valves] == ["9\nclosed", "10\nclosed", "11\nwanted", "12\nopen"]
            assert len({top for top, _ in valves}) == 1 and header_top == 0 and width <= size[0]
        assert phone.value("document.dispatchEvent(new Event('visibilitychange')), state.innerText") == "Connecting"

        vehicle.changes = {"heartbeat_age_s": 9.0}
        text = showing(phone, vehicle, "valves", "unknown")
        assert "no link" in text and "m/s" not in text and "open" not in phone.value("valves.innerText")
        assert not [error for error in phone.errors if "exceptionDetails" in error]
        vehicle.page.close()
        text = showing(phone, None, "state", "No contact")
        assert "unknown" not in text and "SPRAY" not in text and phone.value("frame.offsetWidth") == 0


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
def test_with_only_a_camera_the_page_shows_findings_and_saves_frames(tmp_path):
    vehicle = Vehicle(tmp_path, wet=False, model=spotwing.load("green"))
    vehicle.changes = {"heartbeat_age_s": math.inf}
    vehicle.picture[100:200, 100:200] = (60, 150, 50)
    vehicle.picture += np.random.default_rng(0).integers(0, 12, (300, 400, 1), np.uint8)
    with closing(vehicle.page), closing(Phone(vehicle.page.url, tmp_path / "browser")) as phone:
        assert "DRY RUN" in showing(phone, vehicle, "state", "Camera only")
        phone.value("height.value = 0.5, repeat.checked = true")
        assert f"spotwing teach {tmp_path / 'photos'} --gsd-mm 2.50" in showing(phone, vehicle, "saved", "saved.")
        jpeg = wait_for(lambda: vehicle.step() or fetch(vehicle.port, "/frame.jpg?0.5")[1])
    tinted = np.asarray(Image.open(io.BytesIO(jpeg)))
    assert tinted[150, 150, 0] > 150 > tinted[150, 150, 1] and tinted[150, 300, 1] > 110
    saved = np.asarray(Image.open(tmp_path / "photos/photo-0001.jpg"))
    assert np.abs(saved.astype(int) - vehicle.picture).mean() < 4
