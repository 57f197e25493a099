"""`spotwing calibrate`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from models.training.progress import progress
from spotwing.cli.console import print_json, print_table, say
from spotwing.cli.options import AsJson

command = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    no_args_is_help=True,
    help="Measure the lens, then the mount and camera delay, then the spray. Each step writes into the rig file.",
)

RigFile = Annotated[Path, typer.Option("--rig", metavar="FILE", help="The rig file to write into.")]
Flight = Annotated[Path, typer.Argument(help="The flight's folder.")]
DEFAULT_RIG = Path("rig.toml")


@command.command()
def targets(out: Annotated[Path, typer.Option(metavar="FILE")] = Path("targets.pdf")) -> None:
    """Write the chessboard, to print."""
    from spotwing.calibration.chessboard import write_targets

    write_targets(out)
    say(f"Wrote {out}")


@command.command()
def lens(
    photos: Annotated[Path | None, typer.Argument(help="A folder of photos. Default: the rig's camera.")] = None,
    rig: RigFile = DEFAULT_RIG,
    board: Annotated[str, typer.Option(metavar="COLSxROWS", help="Inner corners of the chessboard.")] = "9x6",
    as_json: AsJson = False,
) -> None:
    """Measure focal length and distortion from views of the chessboard."""
    import re

    from edge.camera.photos import find_photos
    from edge.rig.file import read_rig
    from spotwing.calibration.lens import fit_lens, views_from_camera, views_in_photos

    match = re.fullmatch(r"\s*(\d\d?)\s*[xX×*,]\s*(\d\d?)\s*", board)
    if not match or min(corners := (int(match[1]), int(match[2]))) < 3:
        raise typer.BadParameter("count the inner corners, at least 3 each way, as in 9x6.", param_hint="--board")
    if photos is not None and not photos.is_dir():
        raise typer.BadParameter(f"{photos} is not a folder.")
    settings = read_rig(rig)
    if photos is None:
        say("Hold the chessboard in front of the camera.")
        views = views_from_camera(settings, corners, say)
    else:
        views = views_in_photos(progress(find_photos(photos), "Finding the board"), corners, str(photos), say)
    fit = fit_lens(views, corners, settings.lens.readout_ms)
    keys = ("width_px", "height_px", "focal_px", "centre_px", "distortion")
    changes = {f"lens.{key}": getattr(fit.lens, key) for key in keys}
    _write(rig, changes, {"lens.focal_px": fit.focal_error_px}, {"views": fit.views, "error_px": fit.error_px}, as_json)


@command.command()
def mount(flight: Flight, rig: RigFile = DEFAULT_RIG, as_json: AsJson = False) -> None:
    """Take the mount's angles and the camera's delay from any flight with a turn in it."""
    from edge.log.reader import FlightLog
    from edge.rig.file import read_rig
    from spotwing.calibration.mount import fit_mount

    fit = fit_mount(read_rig(rig), FlightLog(flight))
    _write(rig, fit.values, fit.errors, {"frames": fit.frames}, as_json)
    if fit.focal_share:
        say(f"The focal length seems {fit.focal_share:+.1%} off. Run `spotwing calibrate lens`.")


@command.command()
def water(
    flight: Flight,
    there: Annotated[
        list[str], typer.Option(metavar="M_S:M", help="A pass's speed, and how far beyond its target the water landed.")
    ],
    back: Annotated[list[str], typer.Option(metavar="M_S:M", help="The same for a pass the other way.")],
    valve_ms: Annotated[
        list[float] | None, typer.Option(min=0, max=1000, metavar="MS", help="From the driver's lamp to the water.")
    ] = None,
    rig: RigFile = DEFAULT_RIG,
    as_json: AsJson = False,
) -> None:
    """Work out the valve's delay and the spray's carry from a water test. Repeat an option for each measurement."""
    from edge.log.reader import FlightLog
    from spotwing.calibration.water import fit_water, parse_pass

    fit = fit_water(FlightLog(flight), list(map(parse_pass, there)), list(map(parse_pass, back)), valve_ms or [])
    changes = {"valves.delay_ms": fit.delay_ms, "boom.carry_s": fit.carry_s}
    _write(rig, changes, {}, {"wind_m": fit.wind_m, "scatter_m": fit.scatter_m}, as_json)


def _write(
    rig: Path, changes: Mapping[str, Any], errors: Mapping[str, float], figures: Mapping[str, Any], as_json: bool
) -> None:
    from operator import attrgetter

    from edge.rig.file import read_rig
    from spotwing.calibration.rig_edits import edit_rig

    before = read_rig(rig)
    edit_rig(rig, changes)
    if as_json:
        print_json({"values": changes, "errors": errors, **figures})
    else:
        rows = [(key, str(attrgetter(key)(before)), str(value), errors.get(key)) for key, value in changes.items()]
        print_table(("key", "was", "now", "±"), rows)
        print()
        print_table([], figures.items())
    say(f"Wrote {rig}. `spotwing init --rig {rig}` gives its new highest speed.")
