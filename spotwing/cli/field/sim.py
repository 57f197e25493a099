"""`spotwing sim`."""

from pathlib import Path
from typing import Annotated

import typer

from spotwing.cli.field.figures import Live, flying_bar, show_figures
from spotwing.cli.options import MODEL_HELP, AsJson, GsdMm, MemoryMb, Provider, Seed, Threads


def command(
    field: Annotated[
        Path | None, typer.Option(metavar="DATA", help="Labelled frames to lay out as the field. Default: drawn ones.")
    ] = None,
    model: Annotated[str | None, typer.Option(metavar="MODEL", help=f"{MODEL_HELP} Default: soybean.")] = None,
    rig: Annotated[Path | None, typer.Option(metavar="FILE", help="A rig file. Default: the reference rig.")] = None,
    speed: Annotated[float | None, typer.Option(min=0.1, max=30, metavar="M_S", help="Ground speed.")] = None,
    seed: Seed = 0,
    split: Annotated[str, typer.Option(help="Which of DATA's splits to fly. Tune on val.")] = "test",
    gsd_mm: GsdMm = None,
    oracle: Annotated[bool, typer.Option("--oracle", help="Use the true masks in the model's place.")] = False,
    crop: Annotated[str | None, typer.Option(metavar="NAME", help="Which of DATA's classes is the crop.")] = None,
    whole_field: Annotated[
        bool, typer.Option("--whole-field", help="Fly `plan`'s missions over a field, not one strip.")
    ] = False,
    conditions: Annotated[str, typer.Option(metavar="NAME", help="The world: ideal, rough or no-rtk.")] = "ideal",
    true_rig: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The lens, mount and camera delay as they truly are.")
    ] = None,
    live: Live = False,
    realtime: Annotated[bool, typer.Option("--realtime", help="Run the flight's own processes, in real time.")] = False,
    fault: Annotated[
        str | None, typer.Option(metavar="NAME", help="Inject a fault, such as kill or link-loss.")
    ] = None,
    link: Annotated[
        str | None, typer.Option(metavar="URL", help="Fly with a simulated ArduPilot or PX4 at this link.")
    ] = None,
    dry: Annotated[bool, typer.Option("--dry", help="Only look and log, as a scouting flight does.")] = False,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Keep the flight log, report and picture.")] = None,
    as_json: AsJson = False,
    threads: Threads = 1,
    memory_mb: MemoryMb = None,
    provider: Provider = None,
) -> None:
    """Fly a simulated field of labelled frames, and score the spray against their masks."""
    from edge.errors import InputError
    from edge.rig.file import read_rig
    from edge.vision.model import Resources
    from spotwing.cli.console import say
    from spotwing.sim.faults import fault_named
    from spotwing.sim.inputs import data_scenario
    from spotwing.sim.runners.session import simulate
    from spotwing.sim.world.conditions import IDEAL, conditions_named

    injected = fault_named(fault) if fault else None
    given, world = read_rig(rig) if rig else None, conditions_named(conditions)
    if link and (world != IDEAL or live):
        raise InputError(
            "--link: the simulator at its far end has a world of its own. Leave out --conditions and --live."
        )
    if field is None and not whole_field:
        raise InputError("--field: missing. Name labelled frames, or add --whole-field to rehearse over a drawn field.")
    if field is None and model is None and not (given and given.field.prescription):
        say("Rehearsing over a drawn field with its true masks: this tests the plan and the aim, not a model.")
        model, oracle = "demo", True
    scenario = data_scenario(
        field,
        model or (given and given.model) or "soybean",
        given,
        split=split,
        speed_m_s=speed,
        gsd_mm=gsd_mm,
        oracle=oracle,
        crop=crop,
        whole=whole_field,
        conditions=world,
        true_rig=read_rig(true_rig) if true_rig else None,
        seed=seed,
        wet=not dry,
        source=str(rig or "the reference rig"),
    )
    if plan := scenario.plan:
        say(f"The plan: {len(plan.sorties)} sortie(s), {plan.length_m:.0f} m, {plan.minutes:.0f} min.")
        for note in plan.notes if given else ():
            say(note)
    resources = Resources(threads, memory_mb, provider)
    with flying_bar() as progress:
        if link:
            from spotwing.sim.runners.sitl import simulate_linked

            outcome = simulate_linked(scenario, link, resources, fault=injected, out=out, progress=progress, say=say)
        else:
            outcome = simulate(
                scenario, resources, realtime=realtime, fault=injected, out=out, progress=progress, live=live
            )
    show_figures(outcome.figures, outcome.logs, as_json)
