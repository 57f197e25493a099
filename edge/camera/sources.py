"""Opens the camera that a rig names. Each kind's library is imported only when it is the one named."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from edge.camera.addresses import FORMS, kind_of, sensor_number, without_password
from edge.camera.frames import Camera
from edge.camera.live import Feed, LiveSource, patience_s
from edge.errors import InputError
from edge.ground.optics import Lens

MOST_BLUR_PX = 2.5
FROM_THE_OS = "and make the virtual environment with --system-site-packages"
INSTALL = {
    "av": "PyAV. Install it with: pip install 'spotwing[video]'",
    "picamera2": f"Picamera2. Run `sudo apt install python3-picamera2`, {FROM_THE_OS}.",
    "gi": f"GStreamer. Run `sudo apt install python3-gi gir1.2-gstreamer-1.0`, {FROM_THE_OS}.",
}


def longest_exposure_ms(camera: Camera, lens: Lens, speed_m_s: float, height_m: float) -> float:
    """Return the rig's exposure, or a shorter one if the ground would smear at this speed."""
    return min(camera.exposure_ms, MOST_BLUR_PX * (1000 * height_m / lens.focal_px) / speed_m_s)


def open_camera(camera: Camera, lens: Lens, speed_m_s: float, height_m: float) -> LiveSource:
    """Return at once. A camera that is missing, busy or lost is no error: see the source's `problem`."""
    feed = _feed(camera, lens, longest_exposure_ms(camera, lens, speed_m_s, height_m))
    return LiveSource(without_password(camera.source), feed, lens, camera.frames_per_s)


def _feed(camera: Camera, lens: Lens, longest_ms: float) -> Feed:
    source, rate = camera.source.strip(), camera.frames_per_s
    kind = kind_of(source)
    if not source:
        raise InputError(f"camera.source: the rig names no camera. Set it to {FORMS}.")
    if kind == "pi":
        with _needing("picamera2"):
            from edge.camera.drivers.pi import pi_camera
        return partial(pi_camera, sensor_number(source), lens, rate, longest_ms)
    if kind in ("jetson", "gst"):
        with _needing("gi"):
            from edge.camera.drivers.gstreamer import gstreamer, jetson_pipeline
        if kind == "gst":
            return partial(gstreamer, source[4:], patience_s(rate), None)
        pipeline = jetson_pipeline(sensor_number(source), lens, rate, longest_ms)
        return partial(gstreamer, pipeline, patience_s(rate), longest_ms)
    if kind == "rtsp":
        scheme, separator, rest = source.partition("://")
        if scheme.lower() not in ("rtsp", "rtsps") or not separator:
            raise InputError(f"camera.source: this is not a kind of camera that Spotwing reads. Set it to {FORMS}.")
        with _needing("av"):
            from edge.camera.drivers.rtsp import rtsp
        return partial(rtsp, f"{scheme.lower()}://{rest}", patience_s(rate))
    if kind == "v4l2":
        with _needing("av"):
            from edge.camera.drivers.v4l2 import v4l2
        return partial(v4l2, source, lens, rate, longest_ms)
    if Path(source).is_file():
        with _needing("av"):
            from edge.camera.video import playback
        return partial(playback, Path(source))
    if not Path(source).is_dir():
        raise InputError(f"camera.source: there is no {source}. Set it to {FORMS}.")
    from edge.camera.drivers.folder import watched_folder

    return partial(watched_folder, Path(source))


@contextmanager
def _needing(package: str) -> Iterator[None]:
    try:
        yield
    except (ImportError, ValueError) as error:  # ValueError: built for another NumPy, or gi lacks GStreamer
        raise InputError(f"camera.source: this camera needs {INSTALL[package]} ({error})") from error
