-- Spotwing's dead-man for ArduPilot 4.6. `spotwing init` fills in the rig's values: do not edit them here.
--
-- A valve opens only inside a window of the newest lease, and only through a timed override. The firmware counts that
-- down by itself, so the valve closes on time even if this script dies. firmware_bridge/valves/lease.py has the format.

local OUTPUTS = { $outputs } -- servo number, open PWM, closed PWM
local MODES = { $modes }
local LEASE_MS = $lease_ms
local KEY_A, KEY_B = $key

local TUNNEL, LEASE_TYPE, REPORT_TYPE, PROBE_COMMAND = 385, 47001, 47002, 31010
local TAKEN, BAD_SEAL, OTHER_SESSION, OUT_OF_ORDER, BAD_TIME, OUTPUT_UNSAFE = 0, 1, 2, 3, 4, 5
local EMERGENCY_STOP, SAFETY_SWITCH, ARMED, DISARMED, MODE, ESTIMATOR, BATTERY = 6, 7, 8, 9, 10, 11, 12
local FIRST_SCRIPT_FUNCTION = 94
local GROUND_TEST = 1 << 16
local POLL_MS, REPORT_MS, CHECK_MS = 5, 90, 200
local CLOCK_SLACK_MS = 30
local MESSAGES_PER_RUN = 2 -- three leases of 16 outputs can pass the instruction limit, and the firmware would kill the script
local PAYLOAD = 13 -- where the payload starts in the firmware's message structure
local WORD = 0xFFFFFFFF

local session, last_stamp, ground_test
local opens, closes, applied = {}, {}, {}
local outputs_safe = false
local last_run, reported, checked, last_verdict

-- How far `later` is after `earlier`, on a counter that wraps.
local function between(earlier, later)
  return ((later - earlier + 0x40000000) & 0x7FFFFFFF) - 0x40000000
end

-- HalfSipHash-2-4. The firmware hands scripts frames that failed its checksum, whose signature it has then not
-- checked either. So each lease carries its own keyed checksum, which stands in for both.
local function seal(words, first, last)
  local a, b, c, d = KEY_A, KEY_B, KEY_A ~ 0x6C796765, KEY_B ~ 0x74656462
  for index = first, last + 2 do
    local word, rounds = words[index], 2
    if index == last + 1 then
      word = (last - first + 1) << 26
    elseif index == last + 2 then
      word, rounds, c = 0, 4, c ~ 0xFF
    end
    d = d ~ word
    for _ = 1, rounds do
      a = (a + b) & WORD
      b = (b << 5 & WORD | b >> 27) ~ a
      c = (c + d) & WORD
      d = (d << 8 & WORD | d >> 24) ~ c
      a = ((a << 16 | a >> 16) + d) & WORD
      d = (d << 7 & WORD | d >> 25) ~ a
      c = (c + b) & WORD
      b = (b << 13 & WORD | b >> 19) ~ c
      c = c << 16 & WORD | c >> 16
    end
    a = a ~ word
  end
  return b ~ d
end

-- An override ends at TRIM, and only on a script function that has been given a scaled value. Otherwise it stays open.
local function check_outputs()
  local safe = true
  for index, output in ipairs(OUTPUTS) do
    local name, role = "SERVO" .. output[1], FIRST_SCRIPT_FUNCTION + index - 1
    if param:get(name .. "_FUNCTION") == role and param:get(name .. "_TRIM") == output[3] then
      SRV_Channels:set_angle(role, 4500) -- as a range, zero would be MIN, not TRIM
      SRV_Channels:set_output_scaled(role, 0)
    else
      safe = false
    end
  end
  return safe
end

-- Why the vehicle's state keeps every valve closed, or nil.
local function veto()
  if SRV_Channels:get_emergency_stop() then return EMERGENCY_STOP end
  if SRV_Channels:get_safety_state() then return SAFETY_SWITCH end
  if ground_test then return arming:is_armed() and ARMED or nil end
  if not arming:is_armed() then return DISARMED end
  if vehicle:has_ekf_failsafed() then return ESTIMATOR end
  if battery:has_failsafed() then return BATTERY end
  if not MODES[vehicle:get_mode()] then return MODE end
end

local function take(message, length, now)
  local count = length // 4
  if length % 4 ~= 0 or count < 4 or count > 4 + #OUTPUTS then return BAD_SEAL end
  local words = { string.unpack("<" .. string.rep("I4", count), message, PAYLOAD + 5) }
  if words[1] ~= seal(words, 2, count) then return BAD_SEAL end
  if words[2] ~= session then return OTHER_SESSION end
  local stamp, flags = words[3], words[4]
  local age = between(stamp, now)
  if age >= LEASE_MS or age < -CLOCK_SLACK_MS then return BAD_TIME end
  -- An old enough stamp orders nothing: all that came before it has expired.
  if last_stamp and math.abs(between(last_stamp, now)) <= LEASE_MS and between(last_stamp, stamp) <= 0 then
    return OUT_OF_ORDER
  end
  if not outputs_safe then return OUTPUT_UNSAFE end

  last_stamp, ground_test, opens, closes = stamp, flags & GROUND_TEST ~= 0, {}, {}
  local next_word = 5
  for index = 1, #OUTPUTS do
    if flags >> (index - 1) & 1 == 1 and next_word <= count then
      local open_ms, close_ms = words[next_word] & 0xFFFF, words[next_word] >> 16
      opens[index] = open_ms == 0 and now or stamp + open_ms -- no gap in a renewal stamped a little ahead
      closes[index] = stamp + math.min(close_ms, LEASE_MS + math.min(age, 0))
      next_word = next_word + 1
    end
  end
  return veto() or TAKEN
end

local function receive(now)
  for _ = 1, MESSAGES_PER_RUN do
    local message, channel = mavlink:receive_chan()
    if not message then return end
    local system, component, id, kind, _, _, length = string.unpack("<BBI3I2BBB", message, PAYLOAD - 5)
    if id == TUNNEL and kind == LEASE_TYPE then
      -- The moment of the first lease differs from boot to boot, where the script's own start might not.
      session = session or micros():toint() | 1
      local verdict = take(message, length, now)
      if verdict ~= last_verdict or math.abs(between(reported, now)) >= REPORT_MS then
        reported, last_verdict = now, verdict
        local report = string.pack("<I2BBBI4I4B", REPORT_TYPE, system, component, 9, session, last_stamp or 0, verdict)
        mavlink:send_chan(channel, TUNNEL, report .. string.rep("\0", 119))
      end
    end
  end
end

-- Returns the time until the next run.
local function drive(now)
  local wait = POLL_MS
  if next(closes) and (not outputs_safe or veto()) then closes = {} end
  for index = 1, #OUTPUTS do
    local close = closes[index]
    if close and between(now, close) <= 0 then close, closes[index] = nil, nil end
    local until_open = close and between(now, opens[index])
    if close and until_open > 0 then wait, close = math.min(wait, until_open), nil end
    if close ~= applied[index] then
      local output = OUTPUTS[index]
      local pwm, duration = output[3], 0
      if close then pwm, duration = output[2], between(now, close) end
      SRV_Channels:set_output_pwm_chan_timeout(output[1] - 1, pwm, duration)
      applied[index] = close
    end
  end
  return wait
end

local function update()
  local now = millis():toint()
  if last_run and between(last_run, now) < 0 then closes, last_stamp = {}, nil end
  last_run = now
  if not checked or math.abs(between(checked, now)) >= CHECK_MS then
    checked, outputs_safe = now, check_outputs()
  end
  receive(now)
  return update, drive(now)
end

mavlink:init(10, 1) -- the queue's length, then the number of message kinds
mavlink:register_rx_msgid(TUNNEL)
mavlink:block_command(PROBE_COMMAND)
gcs:send_text(6, "Spotwing: valve script running")
return update()
