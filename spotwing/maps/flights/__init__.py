"""A flight's logs as a map: what the camera saw, where the autopilot's outputs put spray, and why the rest is dry."""

from spotwing.maps.flights.flight_map import FlightMap, map_flight

__all__ = ["FlightMap", "map_flight"]
