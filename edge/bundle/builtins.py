"""The models that ship with Spotwing."""

import difflib
from pathlib import Path

import msgspec

from edge.bundle.manifest import Manifest
from edge.errors import InputError

FOLDER = Path(__file__).parent / "builtin"
SUFFIX = ".spotwing"
PRETRAINED = "plants"  # weed models start from its weights and take its guard, so they need no download
NETWORK_SUFFIXES = {".onnx", ".pt", ".pth"}
# Settings that may follow a name, as in `green:sensitivity=0.7,smallest_px=20`, each with its type and highest value.
ADJUSTABLE: dict[str, dict[str, float]] = {"green": {"sensitivity": 1.0, "smallest_px": 128}}


def builtin_names() -> list[str]:
    return sorted(path.stem for path in FOLDER.glob(f"*{SUFFIX}"))


def is_builtin(model: str | Path) -> bool:
    return isinstance(model, str) and _name(model) in builtin_names()


def locate(model: str | Path) -> Path:
    """Return the file of a built-in name or a path. A name wins, so a stray file cannot stand in for a built-in."""
    if is_builtin(model):
        return FOLDER / f"{_name(str(model))}{SUFFIX}"
    path = Path(model)
    if path.is_file() and path.suffix.lower() in NETWORK_SUFFIXES:
        first = "" if path.suffix.lower() == ".onnx" else "Export it to ONNX (`yolo export format=onnx`). "
        raise InputError(
            f"{path}: is a network, not a bundle. {first}Wrap it: "
            f"spotwing import {path.stem}.onnx --out {path.stem}{SUFFIX}"
        )
    if path.is_file():
        return path
    near = difflib.get_close_matches(str(model), builtin_names(), n=1)
    advice = f"Did you mean {near[0]}?" if near else f"The built-in models are {', '.join(builtin_names())}."
    raise InputError(f"{model}: neither a bundle file nor a built-in model. {advice}")


def adjusted(manifest: Manifest, model: str | Path) -> Manifest:
    """Return the manifest with the settings that follow a built-in name. They stay in its name, and so in logs."""
    name, _, text = str(model).lower().partition(":")
    if not text or not is_builtin(model):
        return manifest
    settings, limits = dict(manifest.settings), ADJUSTABLE[name]
    for key, _, value in (part.strip().partition("=") for part in text.split(",")):
        try:
            settings[key] = type(limits[key])(value)
            fits = 0 <= settings[key] <= limits[key]
        except (KeyError, ValueError):
            fits = False
        if not fits:
            allowed = " and ".join(f"{key}=0 to {most}" for key, most in limits.items())
            raise InputError(f"{model}: cannot use {f'{key}={value}'.rstrip('=')}. {name} takes {allowed}.")
    return msgspec.structs.replace(manifest, name=str(model), settings=settings)


def _name(model: str) -> str:
    name = model.lower().partition(":")[0]
    return name if name in ADJUSTABLE else model.lower()
