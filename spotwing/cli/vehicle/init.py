"""`spotwing init`."""

from pathlib import Path
from typing import Annotated

import typer

from spotwing.cli.options import MODEL_HELP, AsJson, positive

PRESETS_HELP = "reference (the default), pi5-gs, pi5-hq, jetson-orin, rover, sitl or sitl-rover."


def command(
    preset: Annotated[str | None, typer.Option(metavar="NAME", help=PRESETS_HELP)] = None,
    rig: Annotated[Path, typer.Option("--rig", "--out", metavar="FILE", help="The rig file.")] = Path("rig.toml"),
    model: Annotated[str | None, typer.Option(metavar="MODEL", help=f"{MODEL_HELP} Default: soybean.")] = None,
    height_m: Annotated[float | None, typer.Option(callback=positive, metavar="M", help="Working height.")] = None,
    speed: Annotated[float | None, typer.Option(callback=positive, metavar="M_S", help="Working speed.")] = None,
    as_json: AsJson = False,
) -> None:
    """Write a rig file, the autopilot's parameters and script, and a systemd unit.

    A rig file that exists is never changed: it is checked, and the other files are renewed from it.
    """
    from edge.errors import InputError
    from spotwing.cli.console import print_json, print_table, say
    from spotwing.setup.generated_files import write_generated_files
    from spotwing.setup.rigs import checked_rig, new_rig

    if not rig.exists():
        new_rig(rig, preset or "reference", model or "soybean", height_m, speed)
        say(f"Wrote {rig}")
    elif preset or model or height_m or speed:
        raise InputError(f"{rig}: exists, and is never replaced. Edit it, or name another file with --rig.")
    settings, figures = checked_rig(rig)
    for path in write_generated_files(settings, rig):
        say(f"Wrote {path}")
    if as_json:
        print_json(figures)
    elif figures:
        rows = [
            ("ground scale", f"{figures['gsd_mm']:.2f} mm a pixel at {settings.vehicle.height_m:g} m"),
            ("swath", f"{figures['swath_m']:.2f} m seen, {figures['boom_m']:.2f} m sprayed"),
            ("sees ahead", f"{figures['ahead_m']:.2f} m at {settings.vehicle.speed_m_s:g} m/s"),
            (
                "highest speed",
                f"{figures['highest_speed_m_s']:.1f} m/s if a look takes 100 ms; `spotwing bench` measures it",
            ),
        ]
        print_table([], rows)
