"""Starts ArduPilot's own simulator for a test. SPOTWING_SITL names an ArduPilot checkout with SITL built in it."""

import os
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from firmware_bridge.parameters import param_file
from firmware_bridge.script import SCRIPT_NAME, lease_script

HOME = (-35.363261, 149.165230, 584.0)  # SITL's usual one: latitude, longitude, metres above the sea

_MODELS = {"copter": "quad", "rover": "rover"}
_NO_RADIO = {"FS_THR_ENABLE": 0, "ARMING_CHECK": 0xFFFFE & ~0x40}
_RANGEFINDER = {"RNGFND1_TYPE": 100, "RNGFND1_MAX_CM": 4000, "RNGFND1_MIN_CM": 5}
_RTK = {"SIM_GPS_ACC": 0.02, "SIM_GPS_NUMSATS": 18, "GPS1_DELAY_MS": 125}


def find_sitl(vehicle):
    folder = os.environ.get("SPOTWING_SITL")
    if not folder:
        pytest.skip("set SPOTWING_SITL to an ArduPilot 4.6 checkout with SITL built (docs/autopilot.md)")
    program = Path(folder) / "build/sitl/bin" / f"ardu{vehicle}"
    assert program.is_file(), f"SPOTWING_SITL is set, but {program} has not been built"
    return program, Path(folder) / "Tools/autotest/default_params" / f"{vehicle}.parm"


def free_udp_port():
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def running_sitl(setup, folder, *, script=True, parameters=None, home=HOME, speedup=1):
    """Yield the link's URL. The vehicle has the setup's .param file loaded, and its script (or the text given).

    The link is SERIAL1, since ArduPilot exempts its first port from signing. The clocks align only at speedup 1.
    """
    program, stock = find_sitl(setup.vehicle)
    (folder / "scripts").mkdir(parents=True, exist_ok=True)
    if script and setup.driver == "lua":
        (folder / "scripts" / SCRIPT_NAME).write_text(lease_script(setup) if script is True else script)
    (folder / "rig.param").write_text(param_file(setup))
    extra = _NO_RADIO | _RTK | (_RANGEFINDER if setup.vehicle == "copter" else {}) | (parameters or {})
    extra |= {"SYSID_THISMAV": setup.system, "SIM_SPEEDUP": speedup, "LOG_BACKEND_TYPE": 0}
    (folder / "test.param").write_text("".join(f"{name} {value}\n" for name, value in extra.items()))
    port = free_udp_port()
    # SITL listens on every interface for its TCP ports and its radio. So it gets no TCP ports, and a radio port that
    # is already taken.
    with socket.socket(type=socket.SOCK_DGRAM) as taken, (folder / "sitl.log").open("w") as log:
        taken.bind(("127.0.0.1", 0))
        command = [program, "--wipe", "--model", _MODELS[setup.vehicle], f"--home={','.join(map(str, home))},0"]
        command += ["--defaults", f"{stock},rig.param,test.param", "--rc-in-port", str(taken.getsockname()[1])]
        command += [f"--serial1=udpclient:127.0.0.1:{port}", *(f"--serial{n}=none" for n in (0, 2, 5, 6, 7, 8))]
        process = subprocess.Popen(command, cwd=folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        try:
            yield f"udp:{port}"
        finally:
            process.kill()
            process.wait()
