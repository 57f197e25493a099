"""What `camera.source` names. Standard library only, since the control process uses it."""

import re
from pathlib import Path
from typing import Literal

Kind = Literal["pi", "jetson", "gst", "rtsp", "v4l2", "path"]

FORMS = 'pi, jetson, /dev/video0, rtsp://HOST/PATH, "gst:PIPELINE", a folder or a video file'
BUILT_IN = re.compile(r"(pi|jetson)(?::(\d{1,2}))?", re.IGNORECASE | re.ASCII)
# Also what only looks like a stream, so that a mistyped one is not shown as a file's name, password and all.
STREAM = re.compile(r"rtsps?\W|[a-z][\w+.-]*:.*[@=]|[a-z][\w+.-]*://", re.IGNORECASE | re.DOTALL)
SERVER = re.compile(r"(\[[0-9a-f:]+\]|[\w.-]+)(:\d{1,5})?(?=[/?]|$)", re.IGNORECASE)


def kind_of(source: str) -> Kind:
    source = source.strip()
    if match := BUILT_IN.fullmatch(source):
        return "pi" if match[1].lower() == "pi" else "jetson"
    if source.lower().startswith("gst:"):
        return "gst"
    if STREAM.match(source):
        return "rtsp"
    return "v4l2" if source.startswith(("/dev/video", "/dev/v4l/")) else "path"


def sensor_number(source: str) -> int:
    """Return the N of pi:N or jetson:N."""
    return int(source.partition(":")[2] or 0)


def is_recording(source: str) -> bool:
    """Return whether the source is a video file, which shows other ground than the vehicle is over."""
    return kind_of(source) == "path" and Path(source).is_file()


def anchored_source(source: str, folder: Path) -> str:
    """Return the source with a relative path taken from `folder`."""
    source = source.strip()
    return str(folder / Path(source).expanduser()) if source and kind_of(source) == "path" else source


def without_password(source: str) -> str:
    """Return as much of a source as is safe to show. Cameras take secrets in the path and query too."""
    source, kind = source.strip(), kind_of(source)
    if kind == "gst":
        return "gst:" + re.split(r"\W", source[4:].strip(), maxsplit=1)[0] + " ..."
    if kind != "rtsp":
        return source
    scheme, separator, rest = source.partition("://")
    # An @ may end a login or stand inside a secret in the query. When it could be either, show nothing.
    after_login = SERVER.match(rest.rpartition("@")[2])
    ambiguous = "@" in rest and re.search(r"[/?].*=", rest.rpartition("@")[0])
    if not (separator and scheme.isalpha() and after_login) or ambiguous:
        return "rtsp://..."
    return f"{scheme}://{after_login[0]}/..."
