"""Serves the page, the state and the preview. Standard library only; it can change nothing."""

import ipaddress
import json
import math
import os
import select
import shutil
import socket
import threading
import time
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any

from edge.status.health import temperature_c, throttling

FILES = {
    "/": ("page.html", "text/html"),
    "/page.css": ("page.css", "text/css"),
    "/page.js": ("page.js", "text/javascript"),
}
POLICY = "default-src 'self'; img-src 'self' blob: data:; frame-ancestors 'none'"
MOST_CLIENTS = 16
CLIENT_S = 10.0  # for a whole request and its answer
STALE_S = 1.5
STALE_PREVIEW_S = 3.0
LARGEST_MESSAGE = 2**18


class Board:
    """The latest word from the flight's two processes."""

    def __init__(self, previews: socket.socket, folder: str) -> None:
        self.state, self.preview = (-math.inf, b""), (-math.inf, b"")  # each after its time of arrival
        self._previews, self._folder = previews, folder

    def answer(self, path: str) -> tuple[HTTPStatus, str, bytes]:
        if path in FILES:
            name, kind = FILES[path]
            return HTTPStatus.OK, f"{kind}; charset=utf-8", Path(__file__).with_name(name).read_bytes()
        if path == "/status.json":
            return HTTPStatus.OK, "application/json", json.dumps(self._status()).encode()
        if path == "/frame.jpg":
            with suppress(OSError):  # vision draws previews only for a while after each of these
                self._previews.send(b"?", socket.MSG_DONTWAIT)
            heard_s, jpeg = self.preview
            if time.monotonic() - heard_s < STALE_PREVIEW_S:
                return HTTPStatus.OK, "image/jpeg", jpeg
            return HTTPStatus.NO_CONTENT, "image/jpeg", b""
        return HTTPStatus.NOT_FOUND, "text/plain", b"No such page.\n"

    def _status(self) -> dict[str, Any]:
        heard_s, state = self.state
        status = json.loads(state) if time.monotonic() - heard_s < STALE_S else {"state": None}
        with suppress(OSError):
            status["disk_free_mb"] = shutil.disk_usage(self._folder).free >> 20
        return status | {"temperature_c": temperature_c(), "throttling": throttling()}


class Handler(BaseHTTPRequestHandler):
    server: Any  # the Board

    def do_GET(self) -> None:
        if _is_local(self.headers.get("Host", "localhost")):
            status, kind, body = self.server.answer(self.path.partition("?")[0])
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


def serve(listener_fd: int, states_fd: int, previews_fd: int, folder: str) -> None:
    listener, previews = socket.socket(fileno=listener_fd), socket.socket(fileno=previews_fd)
    board = Board(previews, folder)
    clients: dict[socket.socket, float] = {}  # when each came, oldest first
    while True:
        ready = select.select([listener_fd, states_fd, previews_fd], [], [], 1.0)[0]
        now_s = time.monotonic()
        if states_fd in ready:
            if not (state := os.read(states_fd, LARGEST_MESSAGE)):
                return
            board.state = now_s, state
        if previews_fd in ready:
            board.preview = now_s, previews.recv(LARGEST_MESSAGE)
        if listener_fd in ready:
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
