"""`spotwing inspect`."""

from pathlib import Path

from spotwing.cli.options import AsJson, ModelArgument


def command(model: ModelArgument, as_json: AsJson = False) -> None:
    """Show a model's classes, scale, size, data credit and measured accuracy."""
    show_bundle(model, as_json)


def show_bundle(model: str | Path, as_json: bool = False) -> None:
    import msgspec

    from edge.bundle.archive import read_bundle
    from edge.bundle.builtins import locate
    from edge.files import MB
    from spotwing.cli.console import print_json, print_table, printable

    bundle = read_bundle(model)
    for name in bundle.members:  # reading a member checks it
        bundle.member(name)
    manifest, size_mb = bundle.manifest, locate(model).stat().st_size / MB
    if as_json:
        print_json(msgspec.structs.asdict(manifest) | {"size_mb": size_mb, "sha256": bundle.sha256})
        return
    finest, coarsest = manifest.gsd_range_mm
    training = dict(manifest.training)
    tables = training.pop("tables", {})
    rows = {
        "name": manifest.name,
        "task": f"{manifest.task} ({manifest.engine})",
        "classes": ", ".join(manifest.classes),
        "crop": manifest.crop,
        "weeds": ", ".join(manifest.weeds),
        "scale": f"{manifest.gsd_mm:g} mm a pixel ({finest:.3g} to {coarsest:.3g})" if manifest.gsd_mm else "any",
        "thresholds": ", ".join(f"{name} {threshold:.3g}" for name, threshold in manifest.thresholds.items()),
        "size": f"{size_mb:.2f} MB",
        "training": ", ".join(f"{key} {value}" for key, value in training.items()),
        "data": manifest.credit,
    }
    print_table((), [*(row for row in rows.items() if row[1]), *manifest.metrics.items()])
    for title, table in tables.items() if isinstance(tables, dict) else ():
        if isinstance(table, list) and all(isinstance(row, list) and len(row) == len(table[0]) for row in table):
            print(f"\n{printable(title)}")
            print_table((), table)
