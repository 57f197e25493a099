"""Reads a rig file, and refuses one that is mistyped or unsafe."""

import difflib
import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
import tomlkit
from msgspec.structs import replace
from tomlkit.exceptions import TOMLKitError

from edge.bundle.builtins import is_builtin
from edge.camera.addresses import anchored_source
from edge.class_names import name_key
from edge.errors import InputError
from edge.files import read_text
from edge.rig.schema import FORMAT_VERSION, Rig
from firmware_bridge.errors import LinkError


def read_rig(path: Path) -> Rig:
    """Return the rig, with the paths in it taken from the file's own folder."""
    try:
        tables = tomlkit.parse(read_text(path, limit_mb=1)).unwrap()
    except (TOMLKitError, RecursionError) as error:
        raise InputError(f"{path}: not valid TOML: {error}") from error
    return _anchored(rig_from(tables, str(path)), path.absolute().parent)


def rig_from(tables: dict[str, Any], source: str) -> Rig:
    """Check parsed tables and return their rig."""
    version = tables.get("format_version", FORMAT_VERSION)
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(
            f"{source}: format_version is {version}, but this Spotwing reads {FORMAT_VERSION}. Upgrade it."
        )
    problem = next(_key_problems(tables, msgspec.inspect.type_info(Rig), ""), None)
    if problem is None:
        try:
            rig = msgspec.convert(tables, Rig)
        except msgspec.ValidationError as error:
            text = re.sub(r"Expected `str` matching regex '.*'", "must be one line of text", str(error))
            problem = re.sub(r"(.*) - at `\$\.(.*)`", r"\2: \1", text).replace("Object missing", "lacks the") + "."
        else:
            modes = tuple(mode.strip().upper() for mode in rig.limits.modes)
            rig = replace(rig, limits=replace(rig.limits, modes=modes))
            rig = replace(rig, valves=replace(rig.valves, driver=rig.valves.driver.strip().lower()))
            problem = next(itertools.chain(_valve_problems(rig), _boom_problems(rig), _vehicle_problems(rig)), None)
    if problem is not None:
        raise InputError(f"{source}: {problem}")
    return rig


def _key_problems(value: Any, kind: msgspec.inspect.Type, where: str) -> Iterator[str]:
    """Yield unknown keys and choices. On the way, choices are put in lower case."""
    if isinstance(kind, msgspec.inspect.StructType) and isinstance(value, dict):
        known = {field.name: field.type for field in kind.fields}
        for key, inner in value.items():
            place = f"{where}.{key}" if where else key
            if isinstance(choice := known.get(key), msgspec.inspect.LiteralType):
                value[key] = str(inner).strip().lower()
                if value[key] not in choice.values:
                    yield f"{place}: {inner!r} is not one of {', '.join(map(str, choice.values))}."
            elif key in known:
                yield from _key_problems(inner, known[key], place)
            elif close := difflib.get_close_matches(key.lower(), known, n=1):
                yield f"{place}: unknown key. Did you mean {close[0]}?"
            else:
                yield f"{place}: unknown key. The keys here are {', '.join(known)}."
    elif isinstance(kind, msgspec.inspect.VarTupleType) and isinstance(value, list):
        for index, inner in enumerate(value):
            yield from _key_problems(inner, kind.item_type, f"{where}[{index}]")


def _boom_problems(rig: Rig) -> Iterator[str]:
    sections = {section.output: section for section in rig.boom.sections}
    for index, section in enumerate(rig.boom.sections):
        if not section.right_m - section.left_m >= rig.aim.cell_m:
            yield f"boom.sections[{index}]: right_m must exceed left_m by at least aim.cell_m ({rig.aim.cell_m})."
        carriers = sum(product.outputs.count(section.output) for product in rig.products)
        if carriers != 1:
            yield f"boom.sections[{index}]: products list output {section.output} {carriers} times. List it once."
    names = [product.name for product in rig.products]
    for index, product in enumerate(rig.products):
        where = f"products[{index}]"
        if sum(name_key(name) == name_key(product.name) for name in names) > 1:
            yield f"{where}.name: two products are called {product.name}. Name them apart."
        for output in sorted(set(product.outputs) - set(sections)):
            yield f"{where}.outputs: no section of the boom has output {output}."
        for name in sorted(set(product.compatible_with) - set(names)):
            yield f"{where}.compatible_with: no product is called {name}. The products are {', '.join(names)}."
        if product.tank_l is not None and product.flow_l_min is None:
            yield f"{where}.tank_l: needs flow_l_min, to count what has left the tank."
        strips = sorted((sections[output].left_m, sections[output].right_m, output) for output in product.outputs)
        for first, second in itertools.pairwise(strips):
            if second[0] < first[1] - 1e-6:
                yield f"{where}.outputs: sections {first[2]} and {second[2]} overlap, and would dose ground twice."


def _valve_problems(rig: Rig) -> Iterator[str]:
    if rig.valves.shortest_pulse_ms > rig.valves.lease_ms / 2:
        yield "valves.shortest_pulse_ms: must be at most half of lease_ms."
    try:
        rig.valve_setup()
    except LinkError as error:
        yield str(error)


def _vehicle_problems(rig: Rig) -> Iterator[str]:
    vehicle, limits = rig.vehicle, rig.limits
    if vehicle.height_from == "fixed" and not rig.steered:
        yield 'vehicle.height_from: only a rover has a fixed height. Use "rangefinder", or "home" over level ground.'
    if not limits.lowest_m <= vehicle.height_m <= limits.highest_m:
        yield (
            f"vehicle.height_m: {vehicle.height_m} is outside limits.lowest_m and limits.highest_m "
            f"({limits.lowest_m} to {limits.highest_m}), so the valves would never open."
        )
    if not limits.slowest_m_s <= vehicle.speed_m_s <= limits.fastest_m_s:
        yield (
            f"vehicle.speed_m_s: {vehicle.speed_m_s} is outside limits.slowest_m_s and limits.fastest_m_s "
            f"({limits.slowest_m_s} to {limits.fastest_m_s}), so the valves would never open."
        )
    if rig.mount.down_m >= vehicle.height_m:
        yield "mount.down_m: puts the camera below the ground."


def _anchored(rig: Rig, folder: Path) -> Rig:
    def anchor(name: str | None) -> Any:
        return name and str(folder / Path(name).expanduser())

    field = rig.field
    return replace(
        rig,
        model=rig.model if is_builtin(rig.model) else anchor(rig.model),
        camera=replace(rig.camera, source=anchored_source(rig.camera.source, folder)),
        link=replace(rig.link, signing_key_file=anchor(rig.link.signing_key_file)),
        log=replace(rig.log, folder=anchor(rig.log.folder)),
        field=replace(
            field,
            boundary=anchor(field.boundary),
            no_spray=tuple(map(anchor, field.no_spray)),
            prescription=anchor(field.prescription),
        ),
    )
