"""Gathers a flight's figures and fills in the page."""

import base64
import io
import math
from datetime import datetime, timezone
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
from PIL import Image

from edge.files import replacing
from edge.log.reader import FlightLog
from edge.rig.file import rig_from
from edge.spray.boom import Product
from models.training.progress import Progress, quietly
from spotwing.maps.flights import FlightMap, map_flight
from spotwing.maps.ground import HECTARE_M2, CellState
from spotwing.pages.report import drawing, samples
from spotwing.pages.report.timeline import timeline_of

NAME = "report.html"


class Use(NamedTuple):
    """One line of the spray record."""

    product: Product
    wetted_m2: float
    open_s: float
    litres: float | None
    blanket_litres: float | None


def write_report(folder: Path, out: Path | None = None, progress: Progress = quietly) -> Path:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters.update(area=_area, inline=_inline, percent=_percent)
    page = environment.get_template("page.html").render(_facts(FlightLog(folder), progress))
    with replacing(out or folder / NAME) as scratch:
        scratch.write_text(page, encoding="utf-8", errors="replace")
    return out or folder / NAME


def _facts(log: FlightLog, progress: Progress) -> dict[str, Any]:
    rig, anchor, flight = rig_from(log.header.rig, str(log.folder)), log.anchor(), map_flight(log, progress=progress)
    timeline = timeline_of(log.ticks())
    facts: dict[str, Any] = {
        "name": log.folder.resolve().name,
        "header": log.header,
        "rig": rig,
        "anchor": anchor,
        "timeline": timeline,
        "flight": flight,
        "samples": list(samples.sample_overlays(log, rig)),
        "tints": samples.TINTS,
        "CellState": CellState,
        "colours": drawing.COLOURS,
        "drawing": None,
    }
    if anchor is None or flight is None:
        return facts
    wetted = None if log.header.wet else flight.planned
    totals, picture = flight.ground.totals(wetted), drawing.draw_map(flight.ground, wetted, flight.zones)

    def utc(time_s: float | None) -> str:
        moment = None if time_s is None else datetime.fromtimestamp(time_s + anchor.unix_offset_s, timezone.utc)
        return f"{moment:%Y-%m-%d %H:%M:%S} UTC" if moment else "never"

    return facts | {
        "totals": totals,
        "drawing": picture,
        "bar_m": picture and _round_down(picture.row_m / 3),
        "uses": [_use(product, flight, totals.wetted_m2[product.name], totals.passed_m2) for product in rig.products],
        "started": utc(timeline.stretches[0].from_s if timeline.stretches else None),
        "first_spray": utc(timeline.first_spray_s),
    }


def _use(product: Product, flight: FlightMap, wetted_m2: float, passed_m2: float) -> Use:
    """Count litres from the open time where the flow is known, and otherwise from the rate."""
    open_s, litres = flight.open_s[product.name], None
    if product.flow_l_min and open_s:
        litres = product.flow_l_min * open_s / 60
    elif product.rate_l_ha:
        litres = product.rate_l_ha * wetted_m2 / HECTARE_M2
    rate_l_m2 = litres / wetted_m2 if litres and wetted_m2 else product.rate_l_ha and product.rate_l_ha / HECTARE_M2
    return Use(product, wetted_m2, open_s, litres, rate_l_m2 and rate_l_m2 * passed_m2)


def _round_down(metres: float) -> float:
    power = 10 ** math.floor(math.log10(metres))
    return max(step * power for step in (1, 2, 5) if step * power <= metres)


def _area(m2: float) -> str:
    return f"{m2 / HECTARE_M2:.2f} ha" if m2 >= HECTARE_M2 / 2 else f"{m2:.1f} m²"


def _percent(part: float, whole: float) -> str:
    return f"{100 * part / whole:.0f}%" if whole else "–"


def _inline(picture: Image.Image) -> str:
    kind, encoded = "jpeg" if picture.mode == "RGB" else "png", io.BytesIO()
    picture.save(encoded, kind, quality=85)
    return f"data:image/{kind};base64,{base64.b64encode(encoded.getvalue()).decode()}"
