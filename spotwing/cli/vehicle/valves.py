"""`spotwing valves`."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from edge.errors import InputError
from spotwing.cli.options import positive
from spotwing.cli.vehicle.checks import Yes, confirm_opening

LONGEST_S = 300


def command(
    rig: Annotated[Path, typer.Option(metavar="FILE", help="The rig file; `spotwing init` writes one.")],
    which: Annotated[str, typer.Option("--open", metavar="all|N", help="Every valve, or the one on output N.")],
    seconds: Annotated[float, typer.Option(max=LONGEST_S, callback=positive, metavar="S", help="For how long.")],
    yes: Yes = False,
) -> None:
    """Prime or flush on the ground: open valves, and run the pump, while the vehicle is disarmed."""
    from edge.flight.lock import sole_use
    from edge.flight.startup import signing_key_of
    from edge.rig.file import read_rig
    from firmware_bridge.autopilot import Autopilot
    from firmware_bridge.link.conversation import Conversation
    from firmware_bridge.link.transport import open_transport
    from firmware_bridge.valves.priming import prime
    from spotwing.cli.console import print_table, say

    settings = read_rig(rig)
    sections = len(settings.boom.sections)
    valves, pump = _chosen(which, settings.outputs[:sections]), settings.outputs[sections:]
    setup = settings.valve_setup(signing_key_of(settings))
    named = f"output{'s' * (len(valves) > 1)} {', '.join(map(str, valves))}{' and the pump' * len(pump)}"
    confirm_opening(f"{named} for {seconds:g} s", yes)
    with sole_use(settings), closing(Autopilot(open_transport(settings.link.url), setup)) as autopilot:
        open_s = prime(Conversation(autopilot), [*valves, *pump], seconds)
    print_table(["output", "seconds open"], [(number, f"{time_s:.2f}") for number, time_s in open_s.items()])
    if shut := [str(number) for number, time_s in open_s.items() if not time_s]:
        say(f"Output {', '.join(shut)} was never seen open. Release the emergency stop and the safety switch.")
        raise typer.Exit(1)


def _chosen(which: str, outputs: Sequence[int]) -> list[int]:
    """A number is an output's. It counts the sections only on a rig where it could never mean both."""
    names = {str(output): [output] for output in outputs} | {"all": list(outputs)}
    if min(outputs) > len(outputs):
        names |= {str(index): [output] for index, output in enumerate(outputs, start=1)}
    if (name := which.strip().lower()) not in names:
        raise InputError(f"--open {which}: no such valve. Give all, or one of {', '.join(map(str, outputs))}.")
    return names[name]
