"""Writes the autopilot's dead-man script for a rig."""

from importlib import resources
from string import Template

from firmware_bridge.outputs import ValveSetup
from firmware_bridge.valves.lease import allowed_modes, seal_key

SCRIPT_NAME = "spotwing_valves.lua"


def lease_script(setup: ValveSetup) -> str:
    """Return the script for the autopilot's APM/scripts folder. With a signing key, it holds a secret."""
    template = resources.files("firmware_bridge").joinpath(SCRIPT_NAME).read_text(encoding="utf-8")
    return Template(template).substitute(
        outputs=", ".join(f"{{ {out.number}, {out.open_us}, {out.closed_us} }}" for out in setup.outputs),
        modes=", ".join(f"[{number}] = true" for number in allowed_modes(setup)),
        lease_ms=round(setup.lease_s * 1000),
        key=", ".join(f"0x{word:08X}" for word in seal_key(setup)),
    )
