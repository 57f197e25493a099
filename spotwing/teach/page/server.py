"""Serves the page on loopback until its Train button is pressed."""

import re
import secrets
import threading
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import msgspec

from edge.errors import InputError
from edge.status.server import POLICY
from spotwing.teach.label_folder import COLOURS, to_png
from spotwing.teach.labeller.session import Session, Spot
from spotwing.teach.points import lacking

FILES = {
    "": ("page.html", "text/html"),
    "page.css": ("page.css", "text/css"),
    "page.js": ("page.js", "text/javascript"),
}
ENOUGH_ANSWERS = 50
LARGEST_REQUEST = 4096

Reply = tuple[HTTPStatus, str, bytes]


class Request(msgspec.Struct, forbid_unknown_fields=True):
    spot: Spot | None = None
    label: int | None = None


class TeachServer(ThreadingHTTPServer):
    """Its address holds a secret, so that no other page or user of this machine can read the photos or answer."""

    def __init__(self, session: Session, port: int = 0) -> None:
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except OSError as error:
            raise InputError(f"--port {port}: {error.strerror}. Choose another, or leave it out.") from error
        self._session, self._lock, self.finished = session, threading.Lock(), threading.Event()
        self.root = f"/{secrets.token_urlsafe(12)}/"
        self.url = f"http://127.0.0.1:{self.server_port}{self.root}"

    def run(self, ready: Callable[[str], None]) -> None:
        """Return when the answers are to be trained on."""
        threading.Thread(target=self.serve_forever, args=(0.1,), daemon=True).start()
        try:
            ready(self.url)
            while not self.finished.wait(0.2):  # Windows lets Ctrl-C through only between waits
                pass
        finally:
            self.shutdown()
            with self._lock:  # an answer that is being saved is saved whole
                self.finished.set()
            self.server_close()

    def read(self, path: str) -> Reply:
        folder = self._session.folder
        if path in FILES:
            name, kind = FILES[path]
            return HTTPStatus.OK, f"{kind}; charset=utf-8", Path(__file__).with_name(name).read_bytes()
        picture = re.fullmatch(r"(photo|result)/([0-9]{1,6})", path)
        if picture and int(picture[2]) < len(folder.pieces):
            if picture[1] == "photo":
                return HTTPStatus.OK, "image/jpeg", folder.picture_path(folder.pieces[int(picture[2])]).read_bytes()
            with self._lock:
                return HTTPStatus.OK, "image/png", to_png(self._session.mask(int(picture[2])), clear_soil=True)
        if path == "state":
            with self._lock:
                return self._state(None)
        return _refusal(HTTPStatus.NOT_FOUND, "No such page.")

    def act(self, action: str, request: Request) -> Reply:
        session, spot, again = self._session, request.spot, None
        with self._lock:
            if self.finished.is_set():
                raise InputError("Training has begun. Run the same command again to add answers.")
            if action == "answer" and spot and self._holds(spot) and request.label in range(len(session.classes)):
                session.answer(spot, session.classes[request.label or 0])
            elif action == "skip" and spot and self._holds(spot):
                session.skip(spot)
            elif action == "undo":
                again = session.undo()
            elif action != "train":
                raise InputError("The page asked for something that is not there. Reload it.")
            elif reason := self._lacking():
                raise InputError(reason)
            return self._state(again)

    def _holds(self, spot: Spot) -> bool:
        if spot.piece not in range(len(self._session.survey.segments)):
            return False
        height, width = self._session.survey.segments[spot.piece].numbers.shape
        return 0 <= spot.x < width and 0 <= spot.y < height

    def _lacking(self) -> str | None:
        return lacking((each.answer for each in self._session.placed), self._session.folder.crop)

    def _state(self, question: Spot | None) -> Reply:
        session, pieces = self._session, self._session.folder.pieces
        parts = Counter(piece.photo for piece in pieces)
        state = {
            "classes": session.classes,
            "colours": COLOURS,
            "photos": [
                piece.photo + (f", from ({piece.region.left}, {piece.region.top})" if parts[piece.photo] > 1 else "")
                for piece in pieces
            ],
            "cellPx": session.survey.cell_px,
            "question": question or session.question(),
            "marks": [(*each.spot, session.classes.index(each.answer.class_name)) for each in session.placed],
            "enough": ENOUGH_ANSWERS,
            "canUndo": session.can_undo,
            "lacking": self._lacking(),
        }
        return HTTPStatus.OK, "application/json", msgspec.json.encode(state)


class _Handler(BaseHTTPRequestHandler):
    server: TeachServer
    timeout = 10
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        self._reply(self.server.read)

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "")
        body = self.rfile.read(int(length)) if length.isdecimal() and int(length[:9]) <= LARGEST_REQUEST else b""
        status = self._reply(lambda action: self.server.act(action, msgspec.json.decode(body, type=Request)))
        if status == HTTPStatus.OK and self.path == f"{self.server.root}train":  # only now, so that the page hears
            self.server.finished.set()

    def _reply(self, respond: Callable[[str], Reply]) -> HTTPStatus:
        path, root = self.path.partition("?")[0], self.server.root
        try:
            if secrets.compare_digest(path[: len(root)].encode(), root.encode()):
                status, kind, body = respond(path[len(root) :])
            else:
                status, kind, body = _refusal(HTTPStatus.FORBIDDEN, "Open the whole address that teach printed.")
        except (InputError, msgspec.DecodeError) as error:
            status, kind, body = _refusal(HTTPStatus.BAD_REQUEST, str(error))
        except OSError as error:
            status, kind, body = _refusal(HTTPStatus.INSUFFICIENT_STORAGE, f"{error.filename}: {error.strerror}.")
        with suppress(OSError):  # the tab was closed
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(body)))
            self.send_header("Cache-Control", "no-store")
            self.send_header("Content-Security-Policy", POLICY)
            self.end_headers()
            self.wfile.write(body)
        return status

    def log_message(self, format: str, *arguments: Any) -> None:
        """Requests would bury the terminal's messages."""


def _refusal(status: HTTPStatus, message: str) -> Reply:
    return status, "text/plain; charset=utf-8", message.encode()
