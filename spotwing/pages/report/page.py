"""Gathers a flight's figures and fills in the page."""

import functools
import math
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

import numpy as np
from markupsafe import Markup

from edge.log.reader import FlightLog
from edge.spray.boom import is_water
from edge.spray.causes import LEFT_ALONE, REASONS, Cause, explanation
from models.training.progress import Progress, quietly
from spotwing.maps.flights import FlightMap, map_flight
from spotwing.maps.flights.chart import NOWHERE
from spotwing.maps.flights.losses import damage_in, damage_of, faults_in, notes_on
from spotwing.maps.flights.restarts import logs_of_flight
from spotwing.pages.report.account import Account, Ground, account_of
from spotwing.pages.report.formats import FILTERS
from spotwing.pages.report.holds import HoldRow, hold_rows
from spotwing.pages.report.scene import flight_scene
from spotwing.pages.report.spray_record import local_time, spray_record
from spotwing.pages.report.truth import scores_of
from spotwing.pages.viewer import write_page

NAME = "report.html"
AXIS_STEPS_S = (1, 2, 5, 10, 15, 20, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21_600, 86_400)
AXIS_LABELS = 5  # as many as fit on a phone


class Report(NamedTuple):
    path: Path
    damage: list[str]  # what the log has lost


def write_report(folder: Path, out: Path | None = None, progress: Progress = quietly) -> Path:
    return make_report(folder, out, progress).path


def make_report(folder: Path, out: Path | None = None, progress: Progress = quietly) -> Report:
    """The logs of a flight in which Spotwing was started again give one report, whichever of them is named."""
    logs, apart = logs_of_flight(FlightLog(folder))
    flight = map_flight(*logs, progress=progress)
    facts = {"name": " and ".join(log.name for log in logs), "header": logs[0].header, "flight": flight, "water": False}
    if flight is not None:
        facts |= _facts(flight) | _time_axis(flight) | {"notes": list(notes_on(flight, apart))}
    damage = damage_in(flight) if flight else list(damage_of(logs))
    write_page(path := out or folder / NAME, "report/page.html", filters=FILTERS, damage=damage, **facts)
    return Report(path, damage)


def _facts(flight: FlightMap) -> dict[str, Any]:
    account, scores, ticks = account_of(flight), scores_of(flight), flight.ticks
    holds = hold_rows(flight, account.ground[Ground.SKIPPED])
    scene, map_notes = flight_scene(flight, account, holds)
    latencies_ms = 1000 * (ticks.arrivals[:, 1] - ticks.arrivals[:, 0])
    return {
        "faults": list(faults_in(flight)),
        "account": account,
        "Ground": Ground,
        "Cause": Cause,
        "weed_rows": _weed_rows(flight, account),
        **_misses(account, scores),
        "explanation": explanation,
        "scores": scores,
        "score_rows": list(_score_rows(scores)),
        "holds": holds,
        "lanes": [HoldRow("free to spray", ticks.spans(flight.holds == 0), 0.0, False, ""), *holds],
        "scene": scene,
        "map_notes": map_notes,
        "record": spray_record(flight),
        "water": all(is_water(product.name) for product in flight.rig.products),
        "boundary": PureWindowsPath(flight.rig.field.boundary or "").name,  # which knows both kinds of slash
        "travelled_m": flight.path.travelled_m(ticks.spans(ticks.moments["armed"] != 0)),
        "latencies_ms": latencies_ms.size and np.percentile(latencies_ms, (50, 99, 100)).round().astype(int).tolist(),
    }


def _weed_rows(flight: FlightMap, account: Account) -> list[tuple[str, list[float]]]:
    """The last row is the sum of the others."""
    rows = {"Sprayed" if flight.header.wet else "Would be sprayed": account.sprayed}
    for heading, causes in (("Missed", account.missed), ("Left alone", account.left_alone)):
        rows |= {f"{heading}: {reason.value}": areas for reason, areas in causes.items()}
    table = np.round([[areas[name] for name in flight.classes] for areas in rows.values()], 2)
    return [*zip(rows, table.tolist(), strict=True), ("In all", table.sum(axis=0).tolist())]


def _misses(account: Account, scores: dict[str, Any]) -> dict[str, Any]:
    """Return the share of the weeds that was missed and its main cause: by the truth, where that is known."""
    missed, hit = {reason: areas.total() for reason, areas in account.missed.items()}, account.sprayed.total()
    if by_truth := scores.get("weed_hit") is not None:
        shares = {reason: scores.get("missed", {}).get(reason.value, 0.0) for reason in REASONS if reason}
        hit = scores["weed_hit"] + shares.pop(Cause.DRY_RUN)
        missed = {reason: share for reason, share in shares.items() if share and reason not in LEFT_ALONE}
    main_cause = max(missed, key=missed.__getitem__, default=None)
    return {"by_truth": by_truth, "missed": sum(missed.values()), "hit": hit, "main_cause": main_cause}


def _score_rows(scores: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Yield what the terminal prints."""
    for name, value in scores.items():
        if isinstance(value, dict):
            yield from ((f"{name}: {cause}", f"{share:.3f}") for cause, share in value.items() if share >= 0.0005)
        else:
            yield name, "–" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value)


def _time_axis(flight: FlightMap) -> dict[str, Any]:
    times_s, path = flight.ticks.times_s, flight.path
    from_s, to_s = float(times_s[0]), float(times_s[-1])
    armed_s = times_s[flight.ticks.moments["armed"] != 0]
    clock = None if flight.anchor is NOWHERE else functools.partial(local_time, flight)
    step_s = next((step for step in AXIS_STEPS_S if (to_s - from_s) / step <= AXIS_LABELS), AXIS_STEPS_S[-1])
    first_s = from_s + -(from_s + flight.anchor.unix_offset_s) % step_s + 1e-3

    def place(time_s: float) -> Markup:
        if not path.times_s.size:
            return Markup()
        point = complex(path.places_at(np.clip([time_s], path.times_s[0], path.times_s[-1]))[0])
        return Markup(f'data-north="{point.real:.1f}" data-east="{point.imag:.1f}"')

    return {
        "from_s": from_s,
        "to_s": to_s,
        "armed_s": (armed_s[0], armed_s[-1]) if armed_s.size else (from_s, to_s),
        "clock": clock,
        "zone": clock and _zone(clock(from_s).strftime("%Z"), clock(from_s).isoformat()[-6:]),
        "axis_s": np.arange(first_s, to_s - (to_s - from_s) / (AXIS_LABELS + 1), step_s).tolist(),
        "time_label": lambda time_s: (
            clock(time_s).strftime("%H:%M:%S") if clock else f"{math.floor(time_s - from_s)} s"
        ),
        "along": lambda time_s: round(100 * (time_s - from_s) / (to_s - from_s), 2),
        "place": place,
    }


def _zone(name: str, offset: str) -> str:
    return "UTC" if offset == "+00:00" and name == "UTC" else f"{name} (UTC{offset})"
