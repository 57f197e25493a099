"""The files that follow from a rig: the autopilot's parameters and script, and the service."""

import getpass
import os
import sys
import zlib
from pathlib import Path

from edge.errors import InputError
from edge.files import replacing
from edge.flight.control.loop import PRIORITY
from edge.flight.startup import signing_key_of
from edge.rig.schema import Rig
from firmware_bridge.parameters import param_file
from firmware_bridge.script import SCRIPT_NAME, lease_script
from spotwing.setup.presets import filled

SERVICE_NAME = "spotwing.service"
STAMP = "Written by `spotwing init`, which renews it unless it was edited:"


def write_generated_files(rig: Rig, rig_path: Path) -> list[Path]:
    """Write or renew them all, or none if one holds a user's edits."""
    setup, folder = rig.valve_setup(signing_key_of(rig)), rig_path.with_name(f"{rig_path.stem}-setup")
    parameters = param_file(setup)
    if rig.vehicle.gps_delay_ms and setup.firmware == "ardupilot":
        parameters += f"GPS1_DELAY_MS,{rig.vehicle.gps_delay_ms}\n"
    texts = {
        folder / ("spotwing.params" if setup.firmware == "px4" else "spotwing.param"): parameters,
        folder / SERVICE_NAME: service_unit(rig, rig_path),
    }
    if setup.kind.scripted:
        texts[folder / SCRIPT_NAME] = lease_script(setup)
    earlier = [folder / name for name in ("spotwing.param", "spotwing.params", SERVICE_NAME, SCRIPT_NAME)]
    for path in earlier:
        if path.exists() and not _untouched(path):
            raise InputError(f"{path}: was edited, so nothing in {folder} was renewed. Move it away, and try again.")
    for path in earlier:
        if path not in texts:  # another driver's, which must not be loaded by mistake
            path.unlink(missing_ok=True)
    for path, text in texts.items():
        with replacing(path) as scratch:
            scratch.touch(0o600 if setup.signing_key and path.name == SCRIPT_NAME else 0o666)
            scratch.write_bytes(_stamped(text.encode(errors="surrogateescape"), path))
    return list(texts)


def service_unit(rig: Rig, rig_path: Path) -> str:
    cache = Path(rig.log.folder) / ".cache"
    return filled(
        "spotwing.service.jinja",
        user=os.environ.get("SUDO_USER") or getpass.getuser(),
        python=_word(sys.executable),
        rig=_word(str(rig_path.absolute()).replace("$", "$$")),
        log_folder=_word(rig.log.folder),
        numba_cache=_word(f"NUMBA_CACHE_DIR={cache / 'numba'}"),
        cache=_word(f"XDG_CACHE_HOME={cache}"),
        priority=PRIORITY,
    )


def _word(text: str) -> str:
    """Quote text as one word of a systemd unit."""
    for plain, escaped in (("\\", "\\\\"), ('"', '\\"'), ("\n", "\\n"), ("\r", "\\r"), ("%", "%%")):
        text = text.replace(plain, escaped)
    return f'"{text}"'


def _stamped(body: bytes, path: Path) -> bytes:
    return body + f"{'--' if path.suffix == '.lua' else '#'} {STAMP} {zlib.crc32(body):08x}\n".encode()


def _untouched(path: Path) -> bool:
    data = path.read_bytes().replace(b"\r\n", b"\n")
    return data == _stamped(b"".join(data.splitlines(keepends=True)[:-1]), path)
