"""`spotwing run` as systemd starts it: a camera, a mock autopilot on loopback, the page, the watchdog and capture."""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, closing, suppress

import numpy as np
import pytest
import simplejpeg

from edge.log.reader import FlightLog
from edge.rig.file import read_rig
from edge.vision.loading import load_model
from firmware_bridge.link.transport import open_transport
from spotwing.calibration.rig_edits import edit_rig
from spotwing.sim.autopilot import MockAutopilot, Wire
from spotwing.sim.runners.usage import family
from spotwing.sim.world.drawn import draw_frames
from spotwing.sim.world.truth import Errors, Sensors, straight
from tests.edge.camera.cameras import PASSWORD, wait_for
from tests.edge.status.test_page import fetch, free_port
from tests.spotwing.setup.calling import spotwing

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="flights run on Linux")


def fly_past(rig, link, photos, stop):
    """Be the autopilot, and a camera that writes ten photos a second."""
    wire, started_s, taken = Wire(), time.monotonic(), 0
    mock = MockAutopilot(wire, rig.valve_setup(), Sensors(straight(0.0, 3.0, 4.0, 0.0, flying=True), Errors(), 0))
    mock.rc_us = [2000] * 18
    mock.set_armed(True)
    mock.set_mode("AUTO")
    ground = np.tile(next(draw_frames(0, 1))[0], (2, 3, 1))[:1088, :1456]
    jpegs = [simplejpeg.encode_jpeg(np.roll(ground, 130 * step, 0), 80, colorsubsampling="420") for step in range(7)]
    while not stop.wait(0.004):
        now_s = time.monotonic() - started_s
        mock.step(now_s)
        wire.relay(now_s, link)
        if int(10 * now_s) > taken:
            taken = int(10 * now_s)
            (photos / f"{taken % 70}.jpg").write_bytes(jpegs[taken % 7])


@pytest.fixture
def deployed(tmp_path, request):
    """Yield the process, the page's port and systemd's socket."""
    path, photos, port, link_port = tmp_path / "rig.toml", tmp_path / "photos", free_port(), free_port()
    photos.mkdir()
    load_model("demo")  # compiles the kernels into their cache, however long that takes
    spotwing("init", "--rig", path, "--preset", "pi5-gs", "--model", "demo")
    source = getattr(request, "param", "photos").format(port=free_port())
    changes = {"camera.source": source, "link.url": f"udpout:127.0.0.1:{link_port}", "status.port": port}
    edit_rig(path, changes | {"log.frames_mb": 20})
    with ExitStack() as stack:
        systemd = stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        systemd.bind(f"\0spotwing-test-{os.getpid()}")
        systemd.settimeout(300)
        link, stop = stack.enter_context(closing(open_transport(f"udp:127.0.0.1:{link_port}"))), threading.Event()
        world = threading.Thread(target=fly_past, args=(read_rig(path), link, photos, stop))
        world.start()
        stack.callback(world.join)
        stack.callback(stop.set)
        environment = os.environ | {"NOTIFY_SOCKET": f"@spotwing-test-{os.getpid()}"}
        command = [sys.executable, "-m", "spotwing", "run", "--rig", path]
        process = stack.enter_context(subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True))
        stack.callback(process.kill)
        yield process, port, systemd


def alive(pid):
    with suppress(OSError), open(f"/proc/{pid}/stat") as stat:  # noqa: PTH123
        return stat.read().rpartition(") ")[2][0] != "Z"
    return False


def test_a_dry_run_feeds_the_watchdog_serves_the_page_captures_and_ends_cleanly(deployed, tmp_path):
    process, port, systemd = deployed
    assert systemd.recv(4096).startswith(b"READY=1\nWATCHDOG=1\nSTATUS=hold: ")
    wait_for(lambda: time.sleep(0.1) or json.loads(fetch(port, "/status.json")[1]).get("frames_per_s"))
    assert simplejpeg.decode_jpeg(wait_for(lambda: time.sleep(0.1) or fetch(port, "/frame.jpg")[1])).shape == (
        363,
        486,
        3,
    )
    wait_for(lambda: list(tmp_path.glob("flights/*/frames/*.jpg")), 120)
    with open(f"/proc/{process.pid}/maps") as maps:  # noqa: PTH123
        assert not any(word in line for line in maps for word in ("llvmlite", "onnxruntime", "libavcodec"))

    children = family(process.pid)[1:]
    assert len(children) >= 2
    process.send_signal(signal.SIGTERM)
    assert process.wait(60) == 0
    wait_for(lambda: not any(map(alive, children)))
    assert "Traceback" not in process.stderr.read()
    assert any(look.patches for look in FlightLog(tmp_path / "flights/flight-0001").looks())


@pytest.mark.parametrize(
    "deployed", [f"rtsp://me:{PASSWORD}@127.0.0.1:{{port}}/?key={PASSWORD}"], indirect=True, ids=["rtsp"]
)
def test_a_missing_camera_holds_and_its_password_reaches_no_log_or_page(deployed, tmp_path):
    process, port, systemd = deployed
    systemd.recv(4096)
    page = wait_for(lambda: time.sleep(0.1) or (b"refused" in (page := fetch(port, "/status.json")[1]) and page), 300)
    process.kill()  # the page and vision must end with it, or reading its stderr would never finish
    written = [path.read_bytes() for path in tmp_path.glob("flights/**/*") if path.is_file()]
    assert json.loads(page)["state"].startswith("hold: camera silent (rtsp://127.0.0.1:")
    assert written and PASSWORD.encode() not in b"".join([page, process.stderr.read().encode(), *written])
