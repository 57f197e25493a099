"""The boom, its valves and the products that it carries."""

from collections.abc import Sequence
from typing import Annotated, Literal

from msgspec import Meta

from edge.class_names import name_key
from edge.settings import Amount, Margin, Milliseconds, Name, Offset, Output, Share, Table

Microseconds = Annotated[int, Meta(ge=800, le=2200)]


class Section(Table, frozen=True):
    """One valve, and the strip of ground that it wets."""

    output: Output  # on the autopilot, from 1
    left_m: Offset  # negative is left of the vehicle's middle
    right_m: Offset


class Boom(Table, frozen=True):
    sections: Annotated[tuple[Section, ...], Meta(min_length=1, max_length=16)]
    forward_m: Offset = 0.0  # from the point whose position the autopilot reports
    down_m: Offset = 0.0
    carry_s: Annotated[float, Meta(ge=0, le=2)] = 0.06  # spray lands this much ground travel ahead
    drift_s: Annotated[float, Meta(ge=0, le=2)] = 0.15  # spray drifts by this much of the wind
    drift_north_m: Offset = 0.0  # a fixed drift, in place of the estimated wind's
    drift_east_m: Offset = 0.0

    @property
    def left_m(self) -> float:
        return min(section.left_m for section in self.sections)

    @property
    def right_m(self) -> float:
        return max(section.right_m for section in self.sections)


class Valves(Table, frozen=True):
    driver: str = "lua"  # one of firmware_bridge.valves.drivers
    open_us: Microseconds = 2000
    closed_us: Microseconds = 1000
    delay_ms: Milliseconds = 30.0  # from the output changing to the spray starting or stopping
    shortest_pulse_ms: Annotated[float, Meta(ge=5, le=500)] = 40.0
    lease_ms: Annotated[float, Meta(ge=100, le=1000)] = 300.0
    max_on_ms: Annotated[float, Meta(ge=100, le=5000)] | None = None  # the hardware driver's own limit, if it has one
    pump_output: Output | None = None


class Product(Table, frozen=True):
    name: Name
    classes: Annotated[tuple[Name, ...], Meta(min_length=1)]
    outputs: Annotated[tuple[Output, ...], Meta(min_length=1)]  # of the sections that carry it
    crop_safe: bool = False
    crop_buffer_m: Margin = 0.15  # kept dry around the crop, unless the product is crop-safe
    compatible_with: tuple[Name, ...] = ()  # products that may wet the same ground
    threshold: Share | None = None  # in place of the bundle's
    rate_l_ha: Amount | None = None  # on wetted ground, for the spray record
    flow_l_min: Amount | None = None  # through one open section
    tank_l: Amount | None = None


def is_water(product_name: str) -> bool:
    """A product called water is for tests: it bars no ground to later flights, and none is barred to it."""
    return name_key(product_name) == "water"


def may_mix(first: Product, second: Product) -> bool:
    return second.name in first.compatible_with or first.name in second.compatible_with


def rate_l_ha(flow_l_min: float, section: Section, speed_m_s: float) -> float:
    return flow_l_min / 60 / ((section.right_m - section.left_m) * speed_m_s) * 10_000


def carried_by(boom: Boom, products: Sequence[Product]) -> list[int]:
    """Return the index of each section's product."""
    indexes = {output: index for index, product in enumerate(products) for output in product.outputs}
    return [indexes[section.output] for section in boom.sections]


class Aim(Table, frozen=True):
    """How findings become spray."""

    along_m: Margin = 0.05  # sprayed before and after a weed
    across_m: Margin = 0.01  # a weed this near a section's strip opens it too
    cell_m: Annotated[float, Meta(ge=0.01, le=0.5)] = 0.05
    trust_s: Annotated[float, Meta(ge=2, le=120)] = 6.0  # how long a sighting holds; the fix wanders meanwhile
    treat_again_h: Annotated[float, Meta(ge=1, le=2160)] = 24.0  # how long wetted ground stays barred
    # At a seam between passes: the area of weed cells that an opening must reach, for each area that it doses twice.
    seam_worth: Annotated[float, Meta(ge=0, le=10)] = 0.5
    align: bool = True  # correct the camera's values, the height and the slope from overlapping frames
    look: Literal["boom", "swath", "frames"] = "boom"  # the boom's path; all new ground; every frame whole
