"""Sits between a real autopilot and the simulated wire, and sees the outputs even while the wire is broken."""

from collections.abc import Mapping

from firmware_bridge.autopilot import Autopilot
from firmware_bridge.link.mavlink import Message
from firmware_bridge.link.transport import Transport
from firmware_bridge.outputs import ValveSetup
from firmware_bridge.samples import Outputs, Sample
from spotwing.sim.autopilot.servos import Edge
from spotwing.sim.autopilot.wire import Wire

_COMPONENT = 192
_OUTPUTS_HZ = {"ardupilot": 200.0, "px4": 250.0}  # each divides the rate of its main loop
_FEWEST_OUTPUTS_HZ = 100.0


class OutputTap(Autopilot):
    """Poll it every few milliseconds. A companion on `wire` then talks with the autopilot at the end of `transport`."""

    heartbeat_poll_s = 0.25  # the companion hears the replies too, and must not be helped by them

    def __init__(
        self, transport: Transport, setup: ValveSetup, wire: Wire, private_hz: Mapping[str, float] | None = None
    ) -> None:
        """`private_hz` are more messages to ask for, which the companion is not shown."""
        self._private = dict(private_hz or {})
        rates_hz = self._private | {"SERVO_OUTPUT_RAW": _OUTPUTS_HZ[setup.firmware]}
        super().__init__(transport, setup, rates_hz=rates_hz, component=_COMPONENT)
        self.streams.expected_hz["SERVO_OUTPUT_RAW"] = _FEWEST_OUTPUTS_HZ
        self.edges: list[Edge] = []
        self._wire = wire
        self._outputs: Outputs | None = None
        self.listeners.append(self._forward)

    def open_outputs(self) -> set[int]:
        states = self._outputs.open if self._outputs else ()
        return {output.number for output, is_open in zip(self.setup.outputs, states, strict=False) if is_open}

    def poll(self, now_s: float) -> list[Sample]:
        self._wire.now_s = now_s
        if data := self._wire.autopilot.read():
            for start in range(0, len(data), 1024):
                self.transport.write(data[start : start + 1024])
        samples = super().poll(now_s)
        for sample in samples:
            if isinstance(sample, Outputs):
                self._note(sample)
        return samples

    def _forward(self, message: Message, _: float) -> None:
        if message.msgname not in self._private:
            self._wire.autopilot.write(bytes(message.get_msgbuf()))

    def _note(self, sample: Outputs) -> None:
        last, self._outputs = self._outputs or sample, sample
        for output, before_us, pwm_us in zip(self.setup.outputs, last.pwm_us, sample.pwm_us, strict=True):
            if pwm_us != before_us:  # it changed somewhere between two reports
                self.edges.append(Edge((last.time_s + sample.time_s) / 2, output.number, pwm_us))
