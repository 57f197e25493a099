"""Rigs to start from. The optics follow from makers' data sheets; none has flown."""

from collections.abc import Sequence
from importlib import resources
from typing import Any, NamedTuple

import jinja2
import tomlkit
from msgspec.structs import replace

from edge.camera.frames import Camera
from edge.ground.optics import Lens, Mount
from edge.rig.schema import Link, Rig, Vehicle
from edge.spray.boom import Aim, Boom, Product, Section, Valves
from edge.spray.interlocks import Limits
from spotwing.setup.reference import reference_rig

SITL_GPS_DELAY_MS = 125  # measured against the simulator's true position
PI_LINK = Link("serial:/dev/ttyAMA0:921600")
PI_GLOBAL_SHUTTER = Lens(1456, 1088, focal_px=1739.0)  # 6 mm over 3.45 µm


class Preset(NamedTuple):
    title: str
    rig: Rig


def presets(weeds: Sequence[str], selective: bool = False) -> dict[str, Preset]:
    """Return each preset, with products that treat these classes."""
    outputs = (9, 10, 11, 12)
    # What is in a builder's tank is unknown: it is kept off the crop unless declared selective, and mixed with nothing.
    product, reference = Product("herbicide", tuple(weeds), outputs, crop_safe=selective), reference_rig(weeds=weeds)
    reference = replace(reference, boom=Boom(reference.boom.sections[: len(outputs)]), products=(product,))
    copter = replace(
        reference,
        vehicle=Vehicle(speed_m_s=3.0),
        link=PI_LINK,
        camera=Camera("pi"),
        mount=Mount(pitch_deg=12.0),
    )
    jetson = replace(
        copter,
        vehicle=Vehicle(height_m=3.3, speed_m_s=3.0),
        link=Link("serial:/dev/ttyTHS1:921600"),
        camera=Camera("jetson", delay_ms=45.0),  # Argus stamps a frame on arrival, 40 ms or more after its exposure
        lens=Lens(1640, 1232, focal_px=1357.0, readout_ms=23.0),  # 3.04 mm over 2.24 µm
    )
    sections = tuple(Section(output, 0.25 * index - 0.5, 0.25 * index - 0.25) for index, output in enumerate(outputs))
    rover = replace(
        copter,
        boom=Boom(sections, forward_m=-0.6, carry_s=0.04),
        vehicle=Vehicle("rover", "fixed", height_m=1.5, speed_m_s=1.5),
        lens=PI_GLOBAL_SHUTTER,
        mount=Mount(forward_m=0.6),
        limits=Limits(rc_channel=6, lowest_m=1.0, highest_m=2.0, slowest_m_s=0.2, fastest_m_s=4.0, tilt_deg=15.0),
    )
    # The stock simulator has level ground, and neither a rangefinder nor a pilot.
    sitl = replace(
        reference, vehicle=Vehicle(height_from="home", gps_delay_ms=SITL_GPS_DELAY_MS), limits=Limits(rc_channel=0)
    )
    sitl_rover = replace(sitl.vehicle, kind="rover", height_from="fixed", speed_m_s=3.0)
    # On a board with an IO chip, PX4 has eight MAIN outputs, and reports no others over a UART.
    px4_outputs = (5, 6, 7, 8)
    px4: dict[str, Any] = {
        "boom": Boom(
            tuple(replace(each, output=at) for each, at in zip(copter.boom.sections, px4_outputs, strict=True))
        ),
        "products": (replace(product, outputs=px4_outputs),),
        "valves": Valves(driver="px4-actuator", max_on_ms=300.0),
    }
    # Its airframe has much drag: it leans 17 degrees at this speed, and strays from its line.
    six = tuple(range(5, 11))
    sitl_px4 = replace(
        sitl,
        link=Link("udp:127.0.0.1:14540"),
        vehicle=Vehicle(height_from="home", speed_m_s=3.0),
        mount=Mount(pitch_deg=17.0),
        boom=Boom(tuple(Section(at, 0.5 * index - 1.5, 0.5 * index - 1.0) for index, at in enumerate(six))),
        products=(replace(product, outputs=six),),
        valves=px4["valves"],
        aim=Aim(along_m=0.12, across_m=0.08),
    )
    hq_lens = Lens(2028, 1520, focal_px=1935.0, readout_ms=23.0)  # 6 mm over 3.1 µm
    return {
        "reference": Preset("The reference rig that `spotwing sim` flies, with one tank", reference),
        "pi5-gs": Preset("Raspberry Pi 5, Global Shutter camera, 6 mm lens", replace(copter, lens=PI_GLOBAL_SHUTTER)),
        "pi5-hq": Preset("Raspberry Pi 5, HQ camera, 6 mm lens", replace(copter, lens=hq_lens)),
        "pi5-gs-px4": Preset(
            "As pi5-gs, on PX4, with valve boards that turn off after 300 ms",
            replace(copter, lens=PI_GLOBAL_SHUTTER, **px4),
        ),
        "jetson-orin": Preset("Jetson Orin, IMX219 camera", jetson),
        "sitl": Preset("ArduCopter's simulator", sitl),
        "sitl-rover": Preset("ArduRover's simulator", replace(sitl, vehicle=sitl_rover)),
        "sitl-px4": Preset("PX4's simulator", sitl_px4),
        "rover": Preset("A rover with a Raspberry Pi 5, Global Shutter camera, 6 mm lens", rover),
    }


def filled(template: str, **values: Any) -> str:
    """Return one of this package's templates, filled in."""
    environment = jinja2.Environment(undefined=jinja2.StrictUndefined, trim_blocks=True, keep_trailing_newline=True)
    environment.filters |= {"toml": _toml, "key": lambda table, key: f"{key} = {_toml(getattr(table, key))}".ljust(27)}
    return environment.from_string(resources.files(__package__).joinpath(template).read_text("utf-8")).render(values)


def _toml(value: Any) -> str:
    return tomlkit.item(list(value) if isinstance(value, tuple) else value).as_string()
