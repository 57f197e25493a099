"""`spotwing plan`."""

from pathlib import Path
from typing import Annotated

import typer

from spotwing.cli.field.map import number_option, parse_home
from spotwing.cli.options import AsJson


def command(
    rig: Annotated[Path, typer.Option(metavar="FILE", help="The rig file, which names the boundary and zones.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write. Earlier missions are never replaced.")],
    home: Annotated[
        str | None, typer.Option(metavar="LAT,LON", help="Where to take off. Default: on the field's edge.")
    ] = None,
    heading: Annotated[
        float | None, number_option("--heading", -360, 360, "Of the rows, in degrees. Default: the longest side.")
    ] = None,
    overshoot_m: Annotated[
        float | None, number_option("--overshoot-m", 0, 100, "How far outside the boundary it may turn. Default: 0.")
    ] = None,
    resume: Annotated[bool, typer.Option(help="Leave out what the record of treated ground shows as flown.")] = True,
    as_json: AsJson = False,
) -> None:
    """Plan missions that cover the rig's field, a battery and a tank at a time, and draw them in plan.html."""
    from msgspec.structs import replace

    from edge.errors import InputError
    from edge.files import staging
    from edge.rig.file import read_rig
    from edge.rig.site import read_site
    from spotwing.cli.console import print_json, print_table, say
    from spotwing.pages.plan import write_plan_page
    from spotwing.planning.files import PATTERNS, write_missions
    from spotwing.planning.missions import plan_field

    settings, start = read_rig(rig), parse_home(home)
    given = {"heading_deg": heading, "overshoot_m": overshoot_m}
    settings = replace(settings, plan=replace(settings.plan, **{k: v for k, v in given.items() if v is not None}))
    if not settings.field.boundary:
        raise InputError(f"{rig}: field.boundary: missing. Name the field's outline, as GeoJSON, KML or a .plan.")
    with staging(out, PATTERNS, "plan") as folder:
        plan = plan_field(settings, read_site(settings), start, resume=resume)
        write_missions(folder, plan, settings)
        write_plan_page(folder / "plan.html", plan, settings)
    for message in (*plan.notes, f"Open {out / 'plan.html'} and check it before you fly."):
        say(message)
    figures = {
        "area_ha": plan.area_ha,
        "covered_share": plan.covered_share,
        "sorties": len(plan.sorties),
        "length_m": plan.length_m,
        "minutes": plan.minutes,
        "litres": plan.litres,
    }
    if as_json:
        print_json(figures)
    else:
        print_table([], figures.items())
