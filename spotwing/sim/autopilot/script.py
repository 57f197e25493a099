"""Runs the real valve script on the mock, under Lua 5.3 with the few ArduPilot bindings that it uses."""

import struct
from collections import deque

from lupa.lua53 import LuaError, LuaRuntime

from firmware_bridge.link.mavlink import Message
from spotwing.sim.autopilot.board import Board

POLL_MS = 5
QUEUE_LENGTH = 10
_INSTRUCTION_LIMIT = 10_000  # SCR_VM_I_COUNT's default

_BINDINGS = b"""
local script, board, limit = ...
local now_ms
local function counter(value) return { toint = function() return value end } end
local function nothing() end
local function call(name) local method = script[name] return function(_, ...) return method(...) end end
local function read(name) return function() return board[name] end end
function millis() return counter(now_ms) end
function micros() return counter(board.random.getrandbits(32)) end
mavlink = { init = nothing, register_rx_msgid = nothing, block_command = nothing,
  receive_chan = call("receive"), send_chan = call("send") }
SRV_Channels = { set_angle = nothing, set_output_scaled = call("scale"), set_output_pwm_chan_timeout = call("override"),
  get_emergency_stop = read("emergency_stop"), get_safety_state = read("safety_switch") }
vehicle = { get_mode = read("mode_number"), has_ekf_failsafed = read("estimator_failsafe") }
arming, battery = { is_armed = read("armed") }, { has_failsafed = read("battery_failsafe") }
param, gcs = { get = call("parameter") }, { send_text = nothing }

local function has_windows(step)
  for index = 1, debug.getinfo(step, "u").nups do
    local name, value = debug.getupvalue(step, index)
    if name == "closes" then return next(value) ~= nil end
  end
  return true
end
local function overrun() error("exceeded time limit") end
return function(step, time_ms)
  now_ms = time_ms
  debug.sethook(overrun, "", limit)
  local next_step, wait = step()
  debug.sethook()
  return next_step, wait, has_windows(next_step)
end
"""


class ScriptCrashError(Exception):
    """The firmware would have stopped the script, for this reason."""


class LuaScript:
    def __init__(self, board: Board, text: str) -> None:
        self.inbox: deque[Message] = deque()
        self._board = board
        self._scaled: set[int] = set()
        lua = LuaRuntime(encoding=None, unpack_returned_tuples=True)
        self._limited = lua.execute(_BINDINGS, self, board, _INSTRUCTION_LIMIT)
        self._step = lua.compile(text.encode())

    def run(self, now_ms: int) -> int | None:
        """Return the milliseconds until the next run, or None if nothing will happen until a message comes."""
        try:  # the autopilot's Lua has signed 32-bit integers
            self._step, wait_ms, busy = self._limited(self._step, (now_ms + 2**31) % 2**32 - 2**31)
        except LuaError as error:
            raise ScriptCrashError(str(error)) from error
        return wait_ms if busy or self.inbox else None

    def receive(self) -> tuple[bytes, int] | None:
        if not self.inbox:
            return None
        frame = bytes(self.inbox.popleft().get_msgbuf())
        # mavlink_message_t: the checksum, the frame's header, then the payload padded with zeros
        return b"\0\0" + frame[: 10 + frame[1]].ljust(289, b"\0"), 0

    def send(self, _channel: int, _message_id: int, packet: bytes) -> None:
        payload_type, system, component, length, payload = struct.unpack("<HBBB128s", packet)
        self._board.send("TUNNEL", system, component, payload_type, length, payload)

    def scale(self, function: int, value: float) -> None:
        (self._scaled.discard if value else self._scaled.add)(function)

    def override(self, channel: int, pwm_us: int, duration_ms: int) -> None:
        """An override ends closed only on a function that has been given a scaled value of zero."""
        board, number = self._board, channel + 1
        ends = board.parameters[f"SERVO{number}_FUNCTION"] in self._scaled
        board.servos.override(
            number, pwm_us, board.trim_us(number), duration_ms % 65536 / 1e3 if ends else 1e6, board.now_s
        )

    def parameter(self, name: bytes) -> float | None:
        return self._board.parameters.get(name.decode())
