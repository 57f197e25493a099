"""The options that say how large a pixel is, where one is not enough."""

from pathlib import Path
from typing import Annotated

import typer

from edge.errors import InputError
from spotwing.cli.options import positive

UmPerPx = Annotated[
    float | None, typer.Option(callback=positive, metavar="X", help="Micrometres in one pixel of a micrograph.")
]
Labels = Annotated[
    Path | None,
    typer.Option(metavar="FILE", exists=True, help="Class polygons drawn over a GeoTIFF. Default: the file beside it."),
]


def scale_mm(gsd_mm: float | None, um_per_px: float | None) -> float | None:
    if gsd_mm and um_per_px:
        raise InputError("--gsd-mm and --um-per-px both give the scale. Keep one.")
    return um_per_px / 1000 if um_per_px else gsd_mm
