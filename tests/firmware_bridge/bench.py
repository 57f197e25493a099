"""A companion and an autopilot on a test bench."""

import time

from firmware_bridge.autopilot import Autopilot
from firmware_bridge.link.conversation import Conversation
from firmware_bridge.outputs import Output, ValveSetup, Window
from firmware_bridge.valves import open_driver
from spotwing.sim.autopilot import MockAutopilot, VehicleState, Wire
from spotwing.sim.autopilot.output_tap import OutputTap
from tests.firmware_bridge.sitl import HOME

TICK_S = 0.02
THREE_VALVES = ValveSetup((Output(9), Output(10), Output(11, open_us=1100, closed_us=1900)))
PX4 = ValveSetup((Output(5), Output(6), Output(7)), "px4-actuator", max_on_s=0.3)


def hovering(_):
    return VehicleState(*HOME[:2], 4.0, slant_m=4.0)


def held_open(*indices, outputs=3):
    return lambda now_s: [Window(now_s - 1, now_s + 60) if index in indices else None for index in range(outputs)]


def planned(*windows):
    return lambda _: list(windows)


def spans(edges, output, since_s=0.0):
    """Return [opened, closed] for each time that an output opened; closed is None if it still is open."""
    found = []
    for edge in edges:
        if edge.output == output.number and edge.time_s >= since_s:
            if edge.pwm_us == output.open_us:
                found.append([edge.time_s, None])
            elif found and found[-1][1] is None:
                found[-1][1] = edge.time_s
    return found


class Bench:
    """Subclasses provide `wire`, `edges`, `now_s` and `tick`."""

    def start_companion(self, setup, ground_test=False, **options):
        self.autopilot = Autopilot(self.wire.companion, setup, **options)
        self.driver = open_driver(self.autopilot, ground_test=ground_test)
        self.samples = []

    def fly(self, seconds, plan=None, until=bool):
        """Run the companion's 50 Hz loop."""
        end_s = self.now_s + seconds
        while self.now_s < end_s - 1e-6 and not until():
            self.idle(TICK_S)
            self.samples += self.autopilot.poll(self.now_s)
            self.driver.command(plan(self.now_s) if plan else [None] * len(self.autopilot.setup.outputs), self.now_s)

    def idle(self, seconds):
        """Let time pass with the companion dead."""
        end_s = self.now_s + seconds
        while self.now_s < end_s - 1e-3:
            self.tick()

    def get_ready(self):
        self.fly(0.1)
        self.fly(5, until=lambda: self.obeyed() and self.autopilot.status.gps)
        assert self.obeyed(), self.reason()

    def obeyed(self):
        return self.reason() in (None, self.driver.veto)

    def reason(self):
        return self.driver.reason_not_ready(self.now_s)

    def spans(self, index, since_s=0.0):
        return spans(self.edges, self.setup.outputs[index], since_s)

    def conversation(self):
        return Conversation(self.autopilot, self.tick)


class MockBench(Bench):
    """Virtual time, with exact edges."""

    def __init__(self, setup=THREE_VALVES, seed=0, wire=None, motion=hovering, flying=True, **mock_options):
        self.setup, self.now_s, self.wire = setup, 0.0, wire or Wire(seed)
        self.mock = MockAutopilot(self.wire, setup, motion, seed=seed, **mock_options)
        self.edges = self.mock.edges
        if flying:
            self.mock.set_armed(True)
            self.mock.set_mode("AUTO")
        self.start_companion(setup)

    def tick(self):
        self.now_s += TICK_S
        self.mock.step(self.now_s)
        return self.now_s


class TappedBench(Bench):
    """Knows the autopilot only through MAVLink, so it is the same for the mock and for SITL."""

    def __init__(self, setup, transport, mock=None):
        self.setup, self.mock, self.now_s = setup, mock, 0.0
        self.wire = Wire()
        self.output_tap = OutputTap(transport, setup, self.wire)
        self.edges = self.output_tap.edges
        self.pilot = Conversation(self.output_tap, self._pass_time)

    def tick(self):
        self.output_tap.poll(self._pass_time())
        self.pilot.now_s = self.now_s
        return self.now_s

    def _pass_time(self):
        if self.mock:
            self.now_s += 0.005
            self.mock.step(self.now_s)
        else:
            time.sleep(0.002)
            self.now_s = time.monotonic()
        return self.now_s
