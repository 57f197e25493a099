import os
import socket
import time

import pytest

from firmware_bridge.autopilot import Autopilot
from firmware_bridge.errors import LinkError
from firmware_bridge.link.transport import open_transport
from tests.firmware_bridge.bench import THREE_VALVES, MockBench, held_open
from tests.firmware_bridge.sitl import free_udp_port


def eventually(probe):
    """The kernel takes its own time to pass bytes on."""
    deadline = time.monotonic() + 20
    while not (result := probe()):
        assert time.monotonic() < deadline
        time.sleep(0.001)
    return result


class Pty:
    """The autopilot's end of a serial cable, whose device has a stable name as under /dev/serial/by-id."""

    def __init__(self, name):
        self.master, self._slave = os.openpty()
        os.set_blocking(self.master, False)
        self._name = name
        name.symlink_to(os.ttyname(self._slave))

    def read(self):
        try:
            return os.read(self.master, 65536)
        except BlockingIOError:
            return b""

    def write(self, data):
        os.write(self.master, data)

    def close(self):
        self._name.unlink()
        os.close(self.master)
        os.close(self._slave)


class Accepted:
    def __init__(self, server):
        server.settimeout(20)
        self._socket, _ = server.accept()
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket.setblocking(False)
        self.write, self.close = self._socket.send, self._socket.close

    def read(self):
        try:
            return self._socket.recv(65536)
        except BlockingIOError:
            return b""


class Lockstep:
    """Waits for each write to arrive, so that virtual time does not depend on the kernel's pace."""

    def __init__(self, near, far):
        self.near, self.far, self.inbox, self.peer = near, far, b"", None
        self.problem, self.baud = None, None

    def write(self, data):
        self.near.write(data)
        size = len(self.peer.inbox) + len(data)

        def arrived():
            self.peer.inbox += self.far.read()
            return len(self.peer.inbox) >= size

        eventually(arrived)

    def read(self):
        data, self.inbox = self.inbox, b""
        return data


@pytest.fixture(params=["serial", "udp", "udpout", "tcp"])
def link(request, tmp_path):
    if request.param == "serial":
        far = Pty(tmp_path / "tty")
        near = open_transport(f"serial:{tmp_path / 'tty'}:921600")
    elif request.param == "tcp":
        with socket.create_server(("127.0.0.1", 0)) as server:
            near = open_transport(f"tcp:127.0.0.1:{server.getsockname()[1]}")
            far = Accepted(server)
    else:
        port = free_udp_port()
        near, far = open_transport(f"udp:{port}"), open_transport(f"udpout:127.0.0.1:{port}")
        far.write(b"hello")
        eventually(near.read)
        near, far = (near, far) if request.param == "udp" else (far, near)
    yield near, far
    near.close()
    far.close()


def test_a_valve_is_driven_over_each_kind_of_link(link):
    near, far = Lockstep(*link), Lockstep(*link[::-1])
    near.peer, far.peer = far, near
    bench = MockBench()
    bench.autopilot.transport = near
    for _ in range(60):
        bench.fly(0.02, held_open(1))
        bench.wire.relay(bench.now_s, far)
    assert bench.mock.open_outputs() == {10}


def test_writing_to_a_deaf_peer_never_blocks_and_keeps_no_long_queue(link):
    near, far = link
    for _ in range(20_000):
        near.write(b"x" * 100)
    received = len(eventually(far.read))
    while data := far.read():
        received += len(data)
    assert received < 1_000_000


def test_a_missing_serial_device_is_named_and_taken_up_when_it_appears(tmp_path):
    name = tmp_path / "tty"
    transport = open_transport(f"serial:{name}:115200")
    autopilot = Autopilot(transport, THREE_VALVES)
    for _ in range(2):
        eventually(lambda: autopilot.poll(0.0) or transport.problem)
        assert autopilot.status.problem.startswith(f"{name}: the serial port cannot be used")
        transport.write(b"stale")
        cable = Pty(name)
        eventually(lambda: transport.read() or transport.problem is None)
        transport.write(b"fresh")
        assert eventually(cable.read) == b"fresh"
        cable.close()
    transport.close()


def test_tcp_reconnects_and_sends_nothing_from_the_time_between():
    with socket.create_server(("127.0.0.1", 0)) as server:
        transport = open_transport(f"tcp:127.0.0.1:{server.getsockname()[1]}")
        Accepted(server).close()
        assert "the other end closed it" in eventually(lambda: transport.read() or transport.problem)
        transport.write(b"stale")
        for _ in range(30):
            transport.read()
        again = Accepted(server)
        again.write(b"back")
        assert eventually(transport.read) == b"back"
        transport.write(b"fresh")
        assert (eventually(again.read), transport.problem) == (b"fresh", None)
        again.close()
        transport.close()


def test_udp_listens_on_loopback_and_says_when_its_port_is_taken():
    url = f"udp:{free_udp_port()}"
    transport = open_transport(url)
    assert transport._socket.getsockname()[0] == "127.0.0.1"
    with pytest.raises(LinkError, match="cannot listen there"):
        open_transport(url)
    transport.close()


@pytest.mark.parametrize("url", ["", "/bin/sh", "flight.tlog", "serial:/dev/ttyS0", "udp:0", "udp:70000", "tcp:a:b"])
def test_a_wrong_link_name_is_refused_with_the_right_forms(url):
    with pytest.raises(LinkError, match="Write it like serial:"):
        open_transport(url)
