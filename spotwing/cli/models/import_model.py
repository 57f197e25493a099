"""`spotwing import`."""

import re
from pathlib import Path
from typing import Annotated

import typer

from edge.errors import InputError
from edge.files import read_text
from spotwing.cli.console import print_table, say
from spotwing.cli.options import positive

_CLASSES_HELP = "Names in the model's order: a,b,c, or a text file with one on each line. A YOLO export has its own."
_INT8_HELP = "Speed a YOLO up for CPUs, if this labelled data shows that it loses under 0.01. Needs the train extra."
_GSD_HELP = "Millimetres of ground in one pixel of the network's input, in training. Frames are rescaled to it."


def command(
    model: Annotated[Path, typer.Argument(metavar="MODEL.onnx", help="A YOLO export, a segmenter or a classifier.")],
    out: Annotated[Path, typer.Option("--out", metavar="FILE", help="The bundle to write.")],
    classes: Annotated[str | None, typer.Option("--classes", metavar="NAMES", help=_CLASSES_HELP)] = None,
    mean: Annotated[str | None, typer.Option("--mean", metavar="R,G,B", help="Taken from the pixels first.")] = None,
    std: Annotated[str | None, typer.Option("--std", metavar="R,G,B", help="Then divides them.")] = None,
    bgr: Annotated[bool, typer.Option("--bgr", help="The graph takes blue first, as OpenCV reads it.")] = False,
    size: Annotated[str | None, typer.Option("--size", metavar="WxH", help="For a graph that takes any.")] = None,
    gsd_mm: Annotated[float | None, typer.Option("--gsd-mm", callback=positive, metavar="X", help=_GSD_HELP)] = None,
    crop: Annotated[str | None, typer.Option("--crop", metavar="CLASS", help="The class that is the crop.")] = None,
    weed: Annotated[list[str] | None, typer.Option("--weed", metavar="CLASS", help="A weed class; repeat it.")] = None,
    int8: Annotated[Path | None, typer.Option("--int8", metavar="DATA", help=_INT8_HELP)] = None,
    credit: Annotated[str, typer.Option("--credit", metavar="TEXT", help="Whose data and weights these are.")] = "",
) -> None:
    """Wrap your own ONNX model as a bundle."""
    from edge.bundle.archive import write_bundle
    from edge.vision.detection.settings import CPU_GRAPH
    from export.imports.wrapping import Description, import_bundle
    from models.training.options import TrainOptions

    if out.suffix.lower() == ".onnx" or out.is_dir() or (out.exists() and model.exists() and out.samefile(model)):
        raise InputError(f"{out}: a bundle cannot take this name. Give --out a file such as {model.stem}.spotwing.")
    described = Description(_names(classes), _numbers("--mean", mean), _numbers("--std", std), bgr, _size(size))
    options = TrainOptions(name=out.stem, gsd_mm=gsd_mm, crop=crop, weeds=tuple(weed or ()), credit=credit)
    bundle = import_bundle(model, described, options)
    if int8:
        from export.imports.int8 import in_int8

        bundle = in_int8(bundle, int8)
    write_bundle(bundle, out)
    manifest, settings = bundle.manifest, bundle.manifest.settings
    rows = {
        "bundle": out,
        "task": manifest.task,
        "layout": settings.get("layout", "plain"),
        "rewritten": "for CPUs" if CPU_GRAPH in bundle.members else None,
        "input": f"{settings['width_px']}x{settings['height_px']}",
        "mean": ", ".join(f"{value:.3g}" for value in settings.get("mean", ())),
        "std": ", ".join(f"{value:.3g}" for value in settings.get("std", ())),
        "scale": manifest.gsd_mm and f"{manifest.gsd_mm:g} mm a pixel",
        "classes": ", ".join(manifest.classes),
        "crop": manifest.crop,
        "weeds": ", ".join(manifest.weeds),
    }
    print_table((), [row for row in (rows | manifest.training.get("int8", {})).items() if row[1]])
    if manifest.weeds and manifest.gsd_mm is None:
        say("Without --gsd-mm, a flight shows this model its frames pixel for pixel, at any height.")


def _names(classes: str | None) -> list[str]:
    if classes is None:
        return []
    if Path(classes).suffix.lower() in (".txt", ".names"):
        names = [line.strip() for line in read_text(Path(classes)).splitlines() if line.strip()]
    else:
        names = [name.strip() for name in classes.split(",")]
    if not (names and all(names)):
        raise InputError(f"--classes {classes}: a name is missing. Write them like soil,crop,weed.")
    return names


def _numbers(option: str, text: str | None) -> list[float]:
    try:
        return [float(number) for number in re.findall(r"[^\s,;\[\]()]+", text or "")]
    except ValueError:
        raise InputError(f"{option} {text}: not numbers. Write them like 0.485,0.456,0.406.") from None


def _size(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    if not (sides := re.fullmatch(r"(\d{1,6})(?:[xX×](\d{1,6}))?", text.strip())):
        raise InputError(f"--size {text}: not a size. Write it like 640, or 640x480 for width and height.")
    return int(sides[1]), int(sides[2] or sides[1])
