"""Serves the page, the state and the preview. Standard library only; it cannot steer the flight."""

import ipaddress
import json
import math
import os
import re
import select
import shutil
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any

from edge import viewer
from edge.status.health import temperature_c, throttling

STATIC = Path(__file__).with_name("static")
SCRIPTS = [
    *(viewer.FOLDER / name for name in viewer.SCRIPTS),
    *(STATIC / f"{name}.js" for name in ("page", "map", "camera")),
]
FILES = {  # joined, since each request is another chance for a weak link to fail
    "/": ("text/html", [STATIC / "page.html"]),
    "/page.js": ("text/javascript", SCRIPTS),
    "/page.css": ("text/css", [viewer.FOLDER / "viewer.css", STATIC / "page.css"]),
}
POLICY = "default-src 'self'; img-src 'self' blob: data:; frame-ancestors 'none'"
MOST_CLIENTS = 16
CLIENT_S = 10.0  # for a whole request and its answer
STALE_S = 1.5
STALE_PREVIEW_S = 3.0
LARGEST_MESSAGE = 2**18
JOURNAL_PIECE = 2**18
HEIGHTS_M = (0.05, 500.0)

Answer = tuple[HTTPStatus, str, bytes]
NOT_FOUND = HTTPStatus.NOT_FOUND, "text/plain", b"No such page.\n"


class Board:
    """The latest word from the flight's two processes."""

    def __init__(self, previews: socket.socket, journal_fd: int, folder: str) -> None:
        self.state, self.preview = b"{}", (b"{}", b"")  # the preview's facts, and its JPEG
        self._previews, self._journal_fd, self._folder = previews, journal_fd, Path(folder).absolute()

    def get(self, path: str, number: float) -> Answer:
        if path in FILES:
            kind, files = FILES[path]
            return HTTPStatus.OK, f"{kind}; charset=utf-8", b"".join(file.read_bytes() for file in files)
        if path == "/status.json":
            return HTTPStatus.OK, "application/json", json.dumps(self._status()).encode()
        if path == "/coverage":
            return HTTPStatus.OK, "text/plain", os.pread(self._journal_fd, JOURNAL_PIECE, int(number))
        if path == "/frame.jpg":
            self._ask(number, save=False)  # vision draws previews only for a while after each of these
            facts, jpeg = self.preview
            if _fresh(facts, STALE_PREVIEW_S):
                return HTTPStatus.OK, "image/jpeg", jpeg
            return HTTPStatus.NO_CONTENT, "image/jpeg", b""
        return NOT_FOUND

    def post(self, path: str, number: float) -> Answer:
        if path != "/save":
            return NOT_FOUND
        if not self._ask(number, save=True):
            return HTTPStatus.CONFLICT, "text/plain", b"Frames are saved from here only while disarmed.\n"
        return HTTPStatus.ACCEPTED, "text/plain", b""

    def _ask(self, height_m: float, save: bool) -> bool:
        """Return whether vision was asked to class whole frames, taken from this height. It never is in flight."""
        on_bench = HEIGHTS_M[0] <= height_m <= HEIGHTS_M[1] and _fresh(self.state, STALE_S).get("flying") is False
        with suppress(OSError):
            self._previews.send(json.dumps([height_m * on_bench, save and on_bench]).encode(), socket.MSG_DONTWAIT)
        return on_bench

    def _status(self) -> dict[str, Any]:
        status = _fresh(self.state, STALE_S) or {"state": None}
        with suppress(OSError):
            disk = next(folder for folder in (self._folder, *self._folder.parents) if folder.exists())
            status["disk_free_mb"] = shutil.disk_usage(disk).free >> 20
        camera = _fresh(self.preview[0], STALE_PREVIEW_S)
        return status | {"camera": camera, "temperature_c": temperature_c(), "throttling": throttling()}


def _fresh(message: bytes, within_s: float) -> dict[str, Any]:
    """Messages say when they were sent, since they queue while this process is down."""
    facts = json.loads(message)
    return facts if time.monotonic() - facts.pop("sent_s", -math.inf) < within_s else {}


class Handler(BaseHTTPRequestHandler):
    server: Any  # the Board

    def do_GET(self) -> None:
        self._reply(self.server.get, allowed=True)

    def do_POST(self) -> None:
        # Another site's page cannot send a header of its own without leave, which is never given.
        self._reply(self.server.post, allowed=self.headers.get("X-Requested-With") == "status-page")

    def _reply(self, answer: Callable[[str, float], Answer], allowed: bool) -> None:
        """A path's query is one number: a place in the journal, or the camera's height."""
        path, _, query = self.path.partition("?")
        if allowed and _is_local(self.headers.get("Host", "localhost")):
            status, kind, body = answer(path, float(query) if re.fullmatch(r"\d{1,10}(\.\d+)?", query) else 0.0)
        else:
            status, kind, body = HTTPStatus.FORBIDDEN, "text/plain", b"Open this page by its IP address.\n"
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Cache-Control", "no-store")
        self.send_header("Content-Security-Policy", POLICY)
        self.send_header("Cross-Origin-Resource-Policy", "same-origin")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *arguments: Any) -> None:
        """Requests would flood the journal."""


def serve(listener_fd: int, states_fd: int, previews_fd: int, journal_fd: int, folder: str) -> None:
    listener, previews = socket.socket(fileno=listener_fd), socket.socket(fileno=previews_fd)
    board = Board(previews, journal_fd, folder)
    clients: dict[socket.socket, float] = {}  # when each came, oldest first
    while True:
        ready = select.select([listener_fd, states_fd, previews_fd], [], [], 1.0)[0]
        now_s = time.monotonic()
        if states_fd in ready:
            if not (state := os.read(states_fd, LARGEST_MESSAGE)):
                return
            board.state = state
        if previews_fd in ready:
            facts, _, jpeg = previews.recv(LARGEST_MESSAGE).partition(b"\n")
            board.preview = facts, jpeg
        if ready == [listener_fd]:  # only once the news has been read
            with suppress(OSError):
                client, address = listener.accept()
                clients[client] = now_s
                threading.Thread(target=_attend, args=(client, address, board), daemon=True).start()
        clients = {client: came_s for client, came_s in clients.items() if client.fileno() >= 0}
        # The oldest make way, so that phones that walked out of range lock nobody out.
        for index, (client, came_s) in enumerate(clients.items()):
            if index < len(clients) - MOST_CLIENTS or now_s - came_s > CLIENT_S:
                with suppress(OSError):
                    client.shutdown(socket.SHUT_RDWR)


def _attend(client: socket.socket, address: Any, board: Any) -> None:
    with client, suppress(OSError):
        Handler(client, address, board)


def _is_local(host: str) -> bool:
    """Refuse a public name: a web site could point its own at this address, and read the camera."""
    name = (host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]).lower()
    with suppress(ValueError):
        return ipaddress.ip_address(name) is not None
    return "." not in name or name.endswith((".local", ".lan", ".home.arpa", ".internal"))
