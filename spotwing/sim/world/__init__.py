"""The true field, vehicle and camera, which the flight sees only through its sensors."""
