"""`spotwing scan`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from spotwing.cli.options import GsdMm, MemoryMb, ModelName, Provider, Threads
from spotwing.cli.scale import UmPerPx, scale_mm

MOSTLY = 0.5


def command(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Photos, folders or videos.")],
    model: ModelName = "soybean",
    gsd_mm: GsdMm = None,
    um_per_px: UmPerPx = None,
    whole: Annotated[bool, typer.Option("--whole", help="Take each picture as one object.")] = False,
    guess: Annotated[bool, typer.Option("--guess", help="Also class what is unlike the model's training.")] = False,
    min_score: Annotated[float | None, typer.Option(min=0.001, max=1, help="Report boxes from this score.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", file_okay=False, help="Write masks and overlays.")] = None,
    jsonl: Annotated[bool, typer.Option("--jsonl", help="Print a line of JSON for each picture.")] = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print a table, or write it to a FILE.csv named next.")] = False,
    threads: Threads = 1,
    memory_mb: MemoryMb = None,
    provider: Provider = None,
) -> None:
    """Run a model on photos, folders or video."""
    from edge.errors import InputError
    from edge.files import replacing
    from edge.vision.findings import UNKNOWN
    from edge.vision.loading import load_model
    from edge.vision.model import Resources
    from models.training.progress import progress
    from spotwing.cli.console import print_json, printable, say
    from spotwing.scanning import records
    from spotwing.scanning.sources import find_inputs, is_video, sources_of
    from spotwing.scanning.workers import Job, scan_all, workers_within_budget

    table = next((path for path in paths if as_csv and path.suffix.lower() == ".csv"), None)
    if as_csv and jsonl and not table:
        raise InputError("--csv and --jsonl would both print. Keep one, or name a file: --csv results.csv")
    if not (inputs := find_inputs([path for path in paths if path is not table])):
        raise InputError("scan: give a photo, folder or video to scan.")
    videos = any(map(is_video, inputs))
    # A picture on each core also shares out the decoding; a lone picture is shared out in tiles.
    workers = threads if videos or len(inputs) >= threads else 1
    loaded = load_model(model, Resources(threads // workers, memory_mb, provider))
    if loaded.provider != "cpu":
        say(f"Running on {loaded.provider}.")
    if min_score is not None:
        if not hasattr(loaded, "least_score"):
            raise InputError(f"--min-score: {model} gives no boxes to choose among. Leave it out.")
        loaded.least_score = min_score
    drawer = sheet = None
    if out is not None:
        from spotwing.scanning.overlays import OverlayWriter

        drawer = OverlayWriter(out, loaded.manifest, inputs.values())
    if as_csv:
        from spotwing.scanning.csv_table import CsvTable

        sheet = CsvTable()
    job = Job(loaded, scale_mm(gsd_mm, um_per_px), whole, guess, drawer)
    results = scan_all(job, sources_of(inputs), workers_within_budget(job, inputs, workers))
    if table or not sys.stdout.isatty():
        results = iter(progress(results, "Scanning", None if videos else len(inputs)))

    scanned = skipped = unfamiliar = 0
    for result in results:
        if isinstance(result, InputError):
            skipped += 1
            say(str(result))
            continue
        scanned, record = scanned + 1, records.as_record(result, loaded.manifest)
        unfamiliar += not result.blank and (record.get("not_seen", 0) > MOSTLY or record.get("class") == UNKNOWN)
        if sheet:
            sheet.add(records.as_rows(record))
        if jsonl:
            print_json(record)
        elif not sheet:
            print(printable(records.in_words(record)))
    if sheet and table and scanned:
        with replacing(table) as scratch, scratch.open("w", encoding="utf-8-sig", newline="") as file:
            sheet.write(file)  # Excel reads UTF-8 only after a byte-order mark
    elif sheet and scanned:
        sheet.write(sys.stdout)
    if unfamiliar and not guess:
        say(
            f"{unfamiliar} of {scanned} pictures are unlike what {model} was trained on, and were left as not seen or "
            "unknown. Check --gsd-mm, or train a model on your own photos with `spotwing train`. "
            "--guess shows this one's guesses anyway."
        )
    if skipped:
        raise typer.Exit(1 if scanned else 2)
