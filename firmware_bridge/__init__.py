"""The MAVLink side: link, telemetry, clock alignment, valve drivers and the autopilot's script.

Nothing on the flight path reads a clock or blocks. Every call takes `now_s`, the flight's monotonic clock.
"""
