"""The rig: everything that a builder says about the vehicle, its camera, boom and field."""

from typing import Annotated, Literal

from msgspec import Meta

from edge.camera.frames import Camera
from edge.ground.optics import Lens, Mount
from edge.settings import Height, Share, Speed, Table
from edge.spray.boom import Aim, Boom, Product, Valves
from edge.spray.interlocks import Limits
from firmware_bridge.outputs import Output, ValveSetup

FORMAT_VERSION = 1


class Vehicle(Table, frozen=True):
    kind: Literal["copter", "rover"] = "copter"
    height_from: Literal["rangefinder", "home", "fixed"] = "rangefinder"  # "home" only over level ground
    height_m: Height = 4.0  # the working height; with "fixed", the height itself
    speed_m_s: Speed = 5.0  # the working speed
    tank_battery: Annotated[int, Meta(ge=1, le=16)] | None = None  # the autopilot's monitor that reads the tank's level
    gps_delay_ms: Annotated[int, Meta(ge=1, le=250)] | None = None  # the receiver's; None leaves the autopilot's own


class Link(Table, frozen=True):
    url: str = "udp:127.0.0.1:14551"  # or serial:DEVICE:BAUD, udpout:HOST:PORT, tcp:HOST:PORT
    system: Annotated[int, Meta(ge=1, le=254)] = 1
    signing_key_file: str | None = None


class Field(Table, frozen=True):
    crop: str = ""  # must be the model's crop, or "fallow"
    boundary: str | None = None
    no_spray: tuple[str, ...] = ()
    buffer_m: Annotated[float, Meta(ge=0, le=500)] = 3.0  # kept dry around each no-spray zone
    prescription: str | None = None  # spray this map, with no camera


class Planning(Table, frozen=True):
    """What `spotwing plan` and `spotwing map` need to make missions. A flight reads none of it."""

    endurance_min: Annotated[float, Meta(ge=0.1, le=1440)] | None = None  # None is 15, or 120 for a rover
    overshoot_m: Annotated[float, Meta(ge=0, le=100)] = 0.0  # how far outside the boundary the vehicle may turn
    heading_deg: Annotated[float, Meta(ge=-360, le=360)] | None = None  # of the rows; None follows the longest side
    overlap_m: Annotated[float, Meta(ge=0, le=50)] | None = None  # of neighbouring passes; None follows limits.fix_type
    sprayed_share: Share = 1.0  # of the field, as far as the tank is concerned
    acceleration_m_s2: Annotated[float, Meta(ge=0.1, le=10)] = 1.1  # on average, as stock ArduCopter after a turn
    turn_radius_m: Annotated[float, Meta(ge=0, le=20)] = 1.0  # a rover's; 0 if it turns on the spot


class Log(Table, frozen=True):
    folder: str = "flights"
    frames_mb: Annotated[int, Meta(ge=0, le=1_000_000)] = 0  # quota for saved frames; 0 saves none
    pictures_mb: Annotated[int, Meta(ge=0, le=100_000)] = 100  # quota for small pictures of the ground and each weed
    frames_every_m: Annotated[float, Meta(ge=0, le=1000)] | None = None  # None covers the ground, for replay


class StatusServer(Table, frozen=True):
    host: str = "127.0.0.1"
    port: Annotated[int, Meta(ge=0, le=65_535)] = 8080  # 0 serves no page


class Rig(Table, frozen=True):
    boom: Boom
    products: Annotated[tuple[Product, ...], Meta(min_length=1, max_length=8)]
    format_version: int = FORMAT_VERSION
    model: str = ""
    vehicle: Vehicle = Vehicle()
    link: Link = Link()
    camera: Camera = Camera()
    lens: Lens = Lens()
    mount: Mount = Mount()
    valves: Valves = Valves()
    aim: Aim = Aim()
    limits: Limits = Limits()
    field: Field = Field()
    plan: Planning = Planning()
    log: Log = Log()
    status: StatusServer = StatusServer()

    @property
    def steered(self) -> bool:
        return self.vehicle.kind == "rover"

    @property
    def outputs(self) -> tuple[int, ...]:
        """Return the sections' outputs in order, then the pump's."""
        pump = () if self.valves.pump_output is None else (self.valves.pump_output,)
        return (*(section.output for section in self.boom.sections), *pump)

    def valve_setup(self, signing_key: bytes | None = None) -> ValveSetup:
        valves = self.valves
        return ValveSetup(
            outputs=tuple(Output(number, valves.open_us, valves.closed_us) for number in self.outputs),
            driver=valves.driver,
            vehicle=self.vehicle.kind,
            modes=self.limits.modes,
            lease_s=valves.lease_ms / 1000,
            max_on_s=valves.max_on_ms and valves.max_on_ms / 1000,
            system=self.link.system,
            signing_key=signing_key,
        )
