"""Byte pipes to the autopilot. They never block, reconnect by themselves, and drop what cannot be sent at once."""

import contextlib
import os
import socket
from typing import NamedTuple, Protocol

from firmware_bridge.errors import LinkError

LOOPBACK = "127.0.0.1"
URL_FORMS = "serial:/dev/ttyAMA0:921600, udp:14550, udp:HOST:14550, udpout:HOST:14550 or tcp:HOST:5760"

_READ_BYTES = 32768  # bounds the work of one tick; it is 4 s of telemetry
_READS_BETWEEN_TRIES = 25  # half a second at 50 Hz
_MOST_PEERS = 8
_SERIAL_BACKLOG_S = 0.1
_TCP_PATIENCE_MS = 2000


class Transport(Protocol):
    problem: str | None  # why the pipe is down, with the way out
    baud: int | None

    def read(self) -> bytes: ...

    def write(self, frame: bytes) -> None: ...

    def close(self) -> None: ...


class LinkAddress(NamedTuple):
    scheme: str  # serial, udp, udpout or tcp
    place: str  # the device or the host
    number: int  # the baud rate or the port


def check_url(url: str) -> LinkAddress:
    """Read a link named like one of `URL_FORMS`. Nothing is opened or looked up."""
    scheme, _, rest = url.strip().partition(":")
    scheme = scheme.lower().replace("udpin", "udp")
    place, _, digits = rest.removeprefix("//").rpartition(":")
    number = int(digits) if digits.isascii() and digits.isdigit() and len(digits) < 9 else 0
    if scheme == "serial" and place and number:
        return LinkAddress(scheme, place, number)
    if scheme not in ("udp", "udpout", "tcp") or not 0 < number < 65536:
        raise LinkError(f"{url}: this is not a link. Write it like {URL_FORMS}.")
    return LinkAddress(scheme, place or LOOPBACK, number)


def open_transport(url: str) -> Transport:
    """Open a link. A far end that is not there yet is no error: see `problem`."""
    scheme, place, number = check_url(url)
    if scheme == "serial":
        return SerialPort(place, number)
    try:
        address = (socket.gethostbyname(place), number)
    except (OSError, ValueError) as error:
        raise LinkError(f"{url}: the host {place!r} is not known. Check its name, or give its IPv4 address.") from error
    return TcpClient(address) if scheme == "tcp" else UdpPort(address, listen=scheme != "udpout")


class _Reconnecting:
    """A stream that is dropped on any error and opened again a little later."""

    baud: int | None = None

    def __init__(self) -> None:
        self.problem: str | None = None
        self._is_open = False
        self._reads_to_wait = 0
        self._reconnect()

    def read(self) -> bytes:
        if not self._is_open:
            self._reads_to_wait -= 1
            if self._reads_to_wait <= 0:
                self._reconnect()
            return b""
        try:
            data = self._read()
        except BlockingIOError:
            return b""
        except OSError as error:
            self._fail(error)
            return b""
        self.problem = None
        return data

    def write(self, frame: bytes) -> None:
        # The rest of a half-written frame is dropped too. The far end's checksum then rejects it.
        try:
            if self._is_open:
                self._write(frame)
        except BlockingIOError:
            pass
        except OSError as error:
            self._fail(error)

    def close(self) -> None:
        if self._is_open:
            self._is_open = False
            with contextlib.suppress(OSError):
                self._close()

    def _reconnect(self) -> None:
        try:
            self._open()
            self._is_open = True
        except (OSError, ValueError) as error:
            self._fail(error)

    def _fail(self, error: Exception) -> None:
        self.close()
        code = getattr(error, "errno", None)
        self.problem = self._explain(os.strerror(code) if code else str(error))
        self._reads_to_wait = _READS_BETWEEN_TRIES

    def _open(self) -> None:
        raise NotImplementedError

    def _read(self) -> bytes:
        raise NotImplementedError

    def _write(self, frame: bytes) -> None:
        raise NotImplementedError

    def _close(self) -> None:
        raise NotImplementedError

    def _explain(self, cause: str) -> str:
        raise NotImplementedError


class SerialPort(_Reconnecting):
    def __init__(self, device: str, baud: int) -> None:
        self.baud = baud
        self._device = device
        self._backlog_bytes = baud / 10 * _SERIAL_BACKLOG_S
        super().__init__()

    def _open(self) -> None:
        import termios

        import serial

        try:
            self._port = serial.Serial(self._device, self.baud, timeout=0, exclusive=True)
        except termios.error as error:  # pyserial lets this through when the device goes while it is being opened
            raise OSError(*error.args) from error

    def _read(self) -> bytes:
        return self._port.read(_READ_BYTES)

    def _write(self, frame: bytes) -> None:
        if self._port.out_waiting <= self._backlog_bytes:
            os.write(self._port.fileno(), frame)  # pyserial's own write spins on a full buffer

    def _close(self) -> None:
        self._port.close()

    def _explain(self, cause: str) -> str:
        return (
            f"{self._device}: the serial port cannot be used ({cause}). Check the cable and the device's name, that "
            "this user is in the dialout group, and that no other program has the port."
        )


class TcpClient(_Reconnecting):
    def __init__(self, address: tuple[str, int]) -> None:
        self._address = address
        super().__init__()

    def _open(self) -> None:
        self._socket = socket.socket()
        self._socket.setblocking(False)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4096)
        if hasattr(socket, "TCP_USER_TIMEOUT"):  # or else the kernel would resend a stale command for minutes
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, _TCP_PATIENCE_MS)
        self._socket.connect_ex(self._address)  # a failure shows at the first read

    def _read(self) -> bytes:
        data = self._socket.recv(_READ_BYTES)
        if not data:
            raise OSError("the other end closed it")
        return data

    def _write(self, frame: bytes) -> None:
        self._socket.send(frame)

    def _close(self) -> None:
        self._socket.close()

    def _explain(self, cause: str) -> str:
        host, port = self._address
        return f"tcp:{host}:{port}: no connection ({cause}). Check that the autopilot or router listens there."


class UdpPort:
    """Listening, it answers the peers heard most recently. Otherwise it talks with one address only."""

    baud: int | None = None

    def __init__(self, address: tuple[str, int], *, listen: bool) -> None:
        self.problem: str | None = None
        self._listen = listen
        self._peers = {} if listen else {address: None}
        self._socket = socket.socket(type=socket.SOCK_DGRAM)
        self._socket.setblocking(False)
        try:
            if listen or address[0] == LOOPBACK:
                self._socket.bind(address if listen else (LOOPBACK, 0))
        except OSError as error:
            self._socket.close()
            raise LinkError(
                f"udp:{address[0]}:{address[1]}: cannot listen there ({error.strerror}). "
                "Stop the program that has the port, or choose another."
            ) from error

    @property
    def port(self) -> int:
        return self._socket.getsockname()[1]

    def read(self) -> bytes:
        data = bytearray()
        with contextlib.suppress(OSError):
            for _ in range(_READ_BYTES // 32):
                datagram, peer = self._socket.recvfrom(_READ_BYTES)
                if self._listen:
                    self._remember(peer)
                if peer in self._peers:
                    data += datagram
                if len(data) >= _READ_BYTES:
                    break
        return bytes(data)

    def write(self, frame: bytes) -> None:
        for peer in self._peers:
            with contextlib.suppress(OSError):
                self._socket.sendto(frame, peer)

    def close(self) -> None:
        self._socket.close()

    def _remember(self, peer: tuple[str, int]) -> None:
        self._peers.pop(peer, None)
        self._peers[peer] = None
        if len(self._peers) > _MOST_PEERS:
            del self._peers[next(iter(self._peers))]
