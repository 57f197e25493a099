"""Runs the real valve script on the mock, under Lua 5.3 with the few ArduPilot bindings that it uses."""

import struct
from collections import deque

from lupa.lua53 import LuaRuntime

from firmware_bridge.script import lease_script

INSTRUCTION_LIMIT = 10_000  # SCR_VM_I_COUNT's default

_BINDINGS = b"""
local board, limit = ...
local function counter(value) return { toint = function() return value end } end
function millis() return counter(board.now_ms) end
function micros() return counter(board.micros()) end
local function methods(names)
  local object = {}
  for name in names:gmatch("%S+") do object[name] = function(_, ...) return board[name](...) end end
  return object
end
mavlink = methods("init register_rx_msgid block_command receive_chan send_chan")
SRV_Channels = methods("set_angle set_output_scaled set_output_pwm_chan_timeout get_emergency_stop")
vehicle, arming, battery = methods("get_mode has_ekf_failsafed"), methods("is_armed"), methods("has_failsafed")
param, gcs = methods("get"), methods("send_text")
return function(step)
  debug.sethook(function() error("exceeded time limit") end, "", limit)
  local next_step, wait = step()
  debug.sethook()
  return next_step, wait
end
"""


class LuaScript:
    def __init__(self, mock, setup):
        self.inbox = deque()
        self.now_ms = 0
        self._mock = mock
        self._scaled = set()
        self._sender = None
        lua = LuaRuntime(encoding=None, unpack_returned_tuples=True)
        self._limited = lua.execute(_BINDINGS, self, INSTRUCTION_LIMIT)
        self._step = lua.compile(lease_script(setup).encode())

    def run(self, now_ms):
        self.now_ms = (now_ms + 2**31) % 2**32 - 2**31  # the autopilot's Lua has signed 32-bit integers
        self._step, wait_ms = self._limited(self._step)
        return wait_ms

    def receive_chan(self):
        if not self.inbox:
            return None
        self._sender = message = self.inbox.popleft()
        frame = bytes(message.get_msgbuf())
        # mavlink_message_t: the checksum, the frame's header, then the payload padded with zeros
        return b"\0\0" + frame[: 10 + frame[1]].ljust(289, b"\0"), 0

    def send_chan(self, channel, message_id, packet):
        assert (message_id, len(packet)) == (385, 133)
        payload_type, system, component, length, payload = struct.unpack("<HBBB128s", packet)
        self._mock.send("TUNNEL", system, component, payload_type, length, payload)

    def set_output_scaled(self, function, value):
        assert value == 0
        self._scaled.add(function)

    def set_output_pwm_chan_timeout(self, channel, pwm_us, duration_ms):
        assert 0 <= duration_ms < 65536
        never_ends = self._mock.parameters[f"SERVO{channel + 1}_FUNCTION"] not in self._scaled
        self._mock.override(channel + 1, pwm_us, 10**9 if never_ends else duration_ms)

    def get(self, name):
        return self._mock.parameters.get(name.decode())

    def micros(self):
        return self._mock.random.getrandbits(32)

    def get_mode(self):
        return self._mock.mode_number

    def is_armed(self):
        return self._mock.armed

    def has_ekf_failsafed(self):
        return self._mock.failsafe

    def _nothing(self, *_):
        return False

    init = register_rx_msgid = block_command = set_angle = send_text = has_failsafed = get_emergency_stop = _nothing
