"""Questions that wait for their answers: parameters, commands and the like. For use on the ground, never in flight."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from firmware_bridge.autopilot import Autopilot
from firmware_bridge.errors import LinkError
from firmware_bridge.link.mavlink import Message, dialect
from firmware_bridge.parameters import integer_as_float_bits, parameter_value
from firmware_bridge.samples import Sample

Tick = Callable[[], float]  # lets a few milliseconds pass, and returns the time

_RETRY_S = 0.4
_TRIES = 5
_PARAMETERS_AT_ONCE = 10  # ArduPilot queues 20 requests


def real_tick() -> float:
    time.sleep(0.01)
    return time.monotonic()


class Conversation:
    def __init__(self, autopilot: Autopilot, tick: Tick = real_tick) -> None:
        self.autopilot = autopilot
        self.now_s = tick()
        self.latest: dict[type, Sample] = {}  # the newest sample of each kind
        self.on_sample: Callable[[Sample], None] | None = None
        self._tick = tick

    def wait(
        self, seconds: float, until: Callable[[], object] = bool, each_tick: Callable[[float], None] | None = None
    ) -> bool:
        """Keep the link going until something is true, which is the result, or the time is up."""
        end_s = self.now_s + seconds
        while not until():
            if self.now_s >= end_s:
                return False
            self.now_s = self._tick()
            for sample in self.autopilot.poll(self.now_s):
                self.latest[type(sample)] = sample
                if self.on_sample:
                    self.on_sample(sample)
            if each_tick:
                each_tick(self.now_s)
        return True

    def connect(self, seconds: float = 5.0) -> None:
        """Wait for a heartbeat and aligned clocks."""
        autopilot = self.autopilot
        if not self.wait(seconds, lambda: autopilot.status.firmware and autopilot.clock.offset_s is not None):
            raise LinkError(autopilot.status.problem or "The autopilot does not answer. Check the link.")

    @contextmanager
    def listening(self, *names: str) -> Iterator[list[Message]]:
        """Collect the autopilot's messages of some kinds."""
        heard: list[Message] = []

        def listener(message: Message, _: float) -> None:
            if message.msgname in names:
                heard.append(message)

        self.autopilot.listeners.append(listener)
        try:
            yield heard
        finally:
            self.autopilot.listeners.remove(listener)

    def command(self, command: int, *parameters: float, tries: int = _TRIES) -> int | None:
        """Return a command's MAV_RESULT, or None if it is never acknowledged."""
        with self.listening("COMMAND_ACK") as acks:

            def results() -> list[int]:
                return [ack.result for ack in acks if ack.command == command and self.autopilot.is_for_us(ack)]

            for _ in range(tries):
                self.autopilot.command(self.now_s, command, *parameters)
                if self.wait(_RETRY_S, results):
                    return results()[0]
        return None

    def read_parameters(self, names: Iterable[str]) -> dict[str, float]:
        """Return the values of those that the autopilot has."""
        wanted = list(names)
        with self.listening("PARAM_VALUE") as replies:

            def missing(among: list[str]) -> list[str]:
                heard = {reply.param_id for reply in replies}
                return [name for name in among if name not in heard]

            for _ in range(_TRIES):
                unanswered = missing(wanted)
                for start in range(0, len(unanswered), _PARAMETERS_AT_ONCE):
                    batch = unanswered[start : start + _PARAMETERS_AT_ONCE]
                    for name in batch:
                        self.autopilot.tell(self.now_s, "PARAM_REQUEST_READ", name.encode(), -1)
                    self.wait(_RETRY_S, lambda batch=batch: not missing(batch))  # type: ignore[misc]
        firmware = self.autopilot.setup.firmware
        return {reply.param_id: parameter_value(reply, firmware) for reply in replies if reply.param_id in wanted}

    def set_parameter(self, name: str, value: float) -> None:
        """Set a parameter, and read it back. For PX4, give an int or a float as the parameter is."""
        sent = (value, dialect.MAV_PARAM_TYPE_REAL32)
        if self.autopilot.setup.firmware == "px4" and isinstance(value, int):
            sent = (integer_as_float_bits(value), dialect.MAV_PARAM_TYPE_INT32)
        for _ in range(_TRIES):
            self.autopilot.tell(self.now_s, "PARAM_SET", name.encode(), *sent)
            found = self.read_parameters([name]).get(name)
            if found is None:
                break
            if abs(found - value) <= 1e-6 * abs(value):
                return
        raise LinkError(f"The autopilot did not take {name} = {value:g}. Set it from a ground station.")
