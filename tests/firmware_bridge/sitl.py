"""Starts an autopilot's own simulator for a test. SPOTWING_SITL and SPOTWING_PX4 name checkouts with it built."""

import os
import shutil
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
        pytest.skip("set SPOTWING_SITL to an ArduPilot 4.6 checkout with SITL built (docs/try/sitl.md)")
    program = Path(folder) / "build/sitl/bin" / f"ardu{vehicle}"
    if vehicle == "rover" and not program.is_file():
        pytest.skip(f"{program} has not been built")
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
    with socket.socket(type=socket.SOCK_DGRAM) as taken:
        taken.bind(("127.0.0.1", 0))
        command = [program, "--wipe", "--model", _MODELS[setup.vehicle], f"--home={','.join(map(str, home))},0"]
        command += ["--defaults", f"{stock},rig.param,test.param", "--rc-in-port", str(taken.getsockname()[1])]
        command += [f"--serial1=udpclient:127.0.0.1:{port}", *(f"--serial{n}=none" for n in (0, 2, 5, 6, 7, 8))]
        with _running(command, folder):
            yield f"udp:{port}"


@contextmanager
def running_px4(setup, folder, *, parameters=None, home=HOME):
    """Yield the URL of the SIH quadcopter's one link. It is silent until asked, as a UART in Minimal mode nearly is."""
    if not os.environ.get("SPOTWING_PX4"):
        pytest.skip("set SPOTWING_PX4 to a PX4 checkout with px4_sitl_nolockstep built (docs/try/sitl.md)")
    build, port = Path(os.environ["SPOTWING_PX4"]) / "build/px4_sitl_nolockstep", free_udp_port()
    shutil.copytree(build / "etc", folder / "startup")
    link = f"mavlink start -u {free_udp_port()} -o {port} -r 4000000 -m minimal\n"
    (folder / "startup/init.d-posix/px4-rc.mavlink").write_text(link)
    values = dict(line.split()[2:4] for line in param_file(setup).splitlines()[1:])
    # Gyroscope calibration changes its period on arming, which can hang the timers of a PX4 with no real-time priority.
    values |= {"SDLOG_BACKEND": 0, "IMU_GYRO_CAL_EN": 0} | (parameters or {})
    environment = {f"PX4_PARAM_{name}": str(value) for name, value in values.items()}
    environment |= {f"PX4_HOME_{name}": str(value) for name, value in zip(("LAT", "LON", "ALT"), home, strict=True)}
    environment |= {"PX4_SIM_MODEL": "sihsim_quadx", "PX4_SIMULATOR": "sihsim", "PX4_SYS_AUTOSTART": "10040"}
    command = [build / "bin/px4", "-d", "-i", str(setup.system - 1), "-w", folder, folder / "startup"]
    with _running(command, folder, os.environ | environment):
        yield f"udp:{port}"


@contextmanager
def _running(command, folder, environment=None):
    with (folder / "sitl.log").open("w") as log:
        process = subprocess.Popen(
            command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log
        )
        try:
            yield
        finally:
            process.kill()
            process.wait()
