"""The MAVLink link: bytes, messages, clocks and requests."""
