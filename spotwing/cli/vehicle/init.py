"""`spotwing init`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from spotwing.cli.options import MODEL_HELP, AsJson, positive

PRESETS_HELP = "reference (the default), pi5-gs, pi5-hq, pi5-gs-px4, jetson-orin, rover, sitl, sitl-px4 or sitl-rover."
SELECTIVE = "is declared safe for the crop (crop_safe), so crop that stands near a weed is wetted too."
NOT_SELECTIVE = (
    "is taken to harm the crop, so a section stays closed within {:g} m of it. Between close rows, that leaves nearly "
    "all weeds dry. If its label allows it on the crop, set crop_safe = true, as `init --selective` does."
)


def command(
    preset: Annotated[str | None, typer.Option(metavar="NAME", help=PRESETS_HELP)] = None,
    rig: Annotated[Path, typer.Option("--rig", "--out", metavar="FILE", help="The rig file.")] = Path("rig.toml"),
    model: Annotated[str | None, typer.Option(metavar="MODEL", help=f"{MODEL_HELP} Default: soybean.")] = None,
    height_m: Annotated[float | None, typer.Option(callback=positive, metavar="M", help="Working height.")] = None,
    speed: Annotated[float | None, typer.Option(callback=positive, metavar="M_S", help="Working speed.")] = None,
    selective: Annotated[
        bool, typer.Option("--selective", help="The product's label allows it on the crop, so it may wet the crop.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Write a rig file, the autopilot's parameters and script, and a systemd unit.

    A rig file that exists is never changed: it is checked, and the other files are renewed from it.
    """
    from edge.bundle.archive import read_manifest
    from edge.errors import InputError
    from spotwing.cli.console import print_json, print_table, say
    from spotwing.setup.generated_files import write_generated_files
    from spotwing.setup.rigs import checked_rig, new_rig

    if not rig.exists():
        new_rig(rig, preset or "reference", model or "soybean", height_m, speed, lambda crop: selective or _ask(crop))
        say(f"Wrote {rig}")
    elif preset or model or height_m or speed or selective:
        raise InputError(f"{rig}: exists, and is never replaced. Edit it, or name another file with --rig.")
    settings, figures = checked_rig(rig)
    for path in write_generated_files(settings, rig):
        say(f"Wrote {path}")
    for product in settings.products if figures and settings.model and read_manifest(settings.model).crop else ():
        say(f"{product.name}: {SELECTIVE if product.crop_safe else NOT_SELECTIVE.format(product.crop_buffer_m)}")
    if as_json:
        print_json(figures)
    elif figures:
        rows = [
            ("ground scale", f"{figures['gsd_mm']:.2f} mm a pixel at {settings.vehicle.height_m:g} m"),
            ("swath", f"{figures['swath_m']:.2f} m seen, {figures['boom_m']:.2f} m sprayed"),
            ("sees ahead", f"{figures['ahead_m']:.2f} m at {settings.vehicle.speed_m_s:g} m/s"),
            (
                "highest speed",
                f"{figures['highest_speed_m_s']:.1f} m/s if the model takes 100 ms; `spotwing bench` measures it",
            ),
        ]
        print_table([], rows)


def _ask(crop: str) -> bool:
    from spotwing.cli.console import printable
    from spotwing.cli.vehicle.checks import confirmed

    return sys.stdin.isatty() and confirmed(f"Does the product's label allow spraying it on {printable(crop)}?")
