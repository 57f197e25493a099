"""`spotwing map`."""

import math
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

import typer

from spotwing.cli.options import MODEL_HELP, AsJson, MemoryMb, Provider, Threads

TERMINALS = ("agras", "shapefile", "isoxml")
HEADINGS = ("gimbal", "flight", "track")


def number_option(name: str, low: float, high: float, text: str) -> Any:
    def check(value: float | None) -> float | None:
        if value is not None and not low <= value <= high:  # so that nan fails too
            raise typer.BadParameter(f"{value:g} is not between {low:g} and {high:g}.")
        return value

    return typer.Option(name, callback=check, metavar="X", help=text)


def command(
    source: Annotated[Path, typer.Argument(help="Photos, a video, a GeoTIFF orthomosaic, or a flight log's folder.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write. Earlier maps are never replaced.")],
    model: Annotated[str | None, typer.Option(metavar="MODEL", help=f"{MODEL_HELP} A flight log needs none.")] = None,
    weeds: Annotated[
        list[str] | None, typer.Option(metavar="CLASSES", help="Map only these, as in grass,broadleaf.")
    ] = None,
    threshold: Annotated[
        float | None, number_option("--threshold", 0.01, 1, "The score from which a weed counts.")
    ] = None,
    rate: Annotated[
        float | None, number_option("--rate", 0.01, 10_000, "Litres of mix a hectare, on sprayed ground.")
    ] = None,
    cell_m: Annotated[
        float | None, number_option("--cell-m", 0.05, 50, "Prescription cell. Default: 0.25, or 0.5 with --for.")
    ] = None,
    buffer_m: Annotated[
        float, number_option("--buffer-m", 0, 20, "Sprayed around each weed, on top of the position error.")
    ] = 0.15,
    position_error_m: Annotated[
        float | None,
        number_option("--position-error-m", 0, 20, "How well the pictures are placed. Default: by their fix."),
    ] = None,
    terminals: Annotated[
        list[str] | None, typer.Option("--for", metavar="NAME", help="Add a folder for agras, shapefile or isoxml.")
    ] = None,
    boundary: Annotated[Path | None, typer.Option(metavar="FILE", help="The field's outline.")] = None,
    no_spray: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="Zones to keep dry. May be repeated.")
    ] = None,
    no_spray_buffer_m: Annotated[
        float | None, number_option("--no-spray-buffer-m", 0, 500, "Default: the rig's, or 3.")
    ] = None,
    rig: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The sprayer for a mission; the camera for --tlog.")
    ] = None,
    home: Annotated[str | None, typer.Option(metavar="LAT,LON", help="Where the mission takes off.")] = None,
    height_m: Annotated[
        float | None, number_option("--height-m", 0.2, 1000, "The camera's height above the ground.")
    ] = None,
    takeoff_m: Annotated[
        float, number_option("--takeoff-m", -1000, 1000, "How far above the field a DJI took off.")
    ] = 0.0,
    ground_m: Annotated[
        float | None, number_option("--ground-m", -500, 9000, "The field's altitude, as the photos' GPS counts it.")
    ] = None,
    heading: Annotated[
        str | None, typer.Option(metavar="DEG", help="Of the top of the photos; or track, gimbal or flight.")
    ] = None,
    focal_px: Annotated[float | None, number_option("--focal-px", 20, 200_000, "The focal length in pixels.")] = None,
    tlog: Annotated[Path | None, typer.Option(metavar="FILE", help="Place the pictures by this .tlog or .BIN.")] = None,
    start: Annotated[
        str | None,
        typer.Option(
            metavar="TIME", help="Of the first picture: seconds into the log, or as in 2026-05-04T10:15:30.2Z."
        ),
    ] = None,
    as_json: AsJson = False,
    threads: Threads = 1,
    memory_mb: MemoryMb = None,
    provider: Provider = None,
) -> None:
    """Make weed, prescription and as-applied maps, and a spray mission, from a survey or a flight log."""
    from edge.problems import grouped
    from edge.rig.file import read_rig
    from models.training.progress import progress
    from spotwing.cli.console import print_json, print_table, say
    from spotwing.maps.pipeline import make_maps
    from spotwing.maps.request import MapRequest
    from spotwing.maps.survey.geotags import Given

    request = MapRequest(
        source=source,
        out=out,
        model=model,
        weeds=_listed(weeds),
        threshold=threshold,
        given=Given(height_m, takeoff_m, ground_m, _heading(heading), focal_px),
        tlog=tlog,
        start=_start(start),
        position_error_m=position_error_m,
        rig=read_rig(rig) if rig else None,
        boundary=boundary,
        no_spray=tuple(no_spray or ()),
        no_spray_buffer_m=no_spray_buffer_m,
        cell_m=cell_m,
        buffer_m=buffer_m,
        rate_l_ha=rate,
        terminals=_terminals(terminals),
        home=parse_home(home),
        threads=threads,
        memory_mb=memory_mb,
        provider=provider,
    )
    summary = make_maps(request, progress)
    for message in (*grouped(summary.skipped, None), *summary.notes, f"Maps are in {out}"):
        say(message)
    if as_json:
        print_json(summary)
    else:
        print_table([], summary.lines())
    if summary.skipped:
        raise typer.Exit(1)


def _listed(texts: list[str] | None) -> tuple[str, ...]:
    return tuple(name.strip() for text in texts or () for name in text.split(",") if name.strip())


def _terminals(texts: list[str] | None) -> tuple[str, ...]:
    names = tuple(dict.fromkeys(name.lower() for name in _listed(texts)))
    if unknown := [name for name in names if name not in TERMINALS]:
        raise typer.BadParameter(f"{unknown[0]} is not one of {', '.join(TERMINALS)}.", param_hint="--for")
    return names


def _finite(text: str) -> float | None:
    try:
        return float(text) if math.isfinite(float(text)) else None
    except ValueError:
        return None


def _heading(text: str | None) -> float | str | None:
    if text is None or text.lower() in HEADINGS:
        return text and text.lower()
    if (degrees := _finite(text)) is None:
        raise typer.BadParameter(f"{text} is neither degrees nor one of {', '.join(HEADINGS)}.", param_hint="--heading")
    return degrees


def parse_home(text: str | None) -> tuple[float, float] | None:
    match [] if text is None else [_finite(part) for part in text.split(",")]:
        case []:
            return None
        case [float(latitude), float(longitude)] if abs(latitude) < 90 and abs(longitude) <= 180:
            return latitude, longitude
    raise typer.BadParameter(f"{text} is not latitude,longitude in degrees.", param_hint="--home")


def _start(text: str | None) -> float | datetime | None:
    if text is None or _finite(text) is not None:
        return None if text is None else float(text)
    for form in ("%Y-%m-%dT%H:%M:%S%z", "%Y-%m-%dT%H:%M:%S.%f%z"):
        try:
            return datetime.strptime(text.strip().replace(" ", "T", 1), form)
        except ValueError:
            continue
    raise typer.BadParameter(f"{text} is neither seconds nor a time with its zone.", param_hint="--start")
