"""One picture's findings as JSON, as spreadsheet rows, or in words."""

from collections import Counter
from typing import Any

from edge.bundle.manifest import Manifest
from edge.class_names import class_index
from spotwing.scanning.workers import Result

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def as_record(result: Result, manifest: Manifest) -> dict[str, Any]:
    findings = result.findings
    # A file name that is not valid text still has to be named in JSON.
    name = str(result.path).encode(errors="backslashreplace").decode()
    record: dict[str, Any] = {"source": name, "frame": result.frame, "width": result.width, "height": result.height}
    record |= {"ms": round(result.ms, 2), "cover": findings.cover, "not_seen": findings.not_seen}
    if findings.cover and not manifest.weeds and (leaf_at := class_index("leaf", findings.cover)):
        shares = list(findings.cover.values())
        leaf = sum(shares[1:])
        record["lesion_share"] = (leaf - shares[leaf_at]) / leaf if leaf else 0.0
    if findings.boxes is not None:
        counts = Counter(box.class_name for box in findings.boxes)
        record["counts"] = {name: counts[name] for name in (*manifest.classes[manifest.task == "mask" :], *counts)}
        record["boxes"] = [
            {"class": box.class_name, "score": round(box.score, 4), "xyxy": [round(edge, 1) for edge in box.xyxy]}
            | box.measures
            for box in findings.boxes
        ]
    record |= {"class": findings.class_name, "scores": findings.scores}
    return {key: value for key, value in record.items() if value is not None}


def as_rows(record: dict[str, Any]) -> list[dict[str, Any]]:
    """Return a row for each box, or else one for the picture."""
    row = {key: record.get(key, "") for key in ("source", "frame", "width", "height")}
    for key in ("cover", "counts", "scores"):
        row |= {f"{key.removesuffix('s')} {name}": value for name, value in record.get(key, {}).items()}
    row |= {key: record[key] for key in ("not_seen", "lesion_share", "class") if key in record}
    rows = []
    for box in record.get("boxes", ()):
        details = {key: value for key, value in box.items() if key != "xyxy"}
        rows.append(row | details | dict(zip(("left", "top", "right", "bottom"), box["xyxy"], strict=True)))
    return [{key: _cell(value) for key, value in each.items()} for each in rows or [row]]


def in_words(record: dict[str, Any]) -> str:
    parts = [f"{name} {share:.1%}" for name, share in record.get("cover", {}).items()]
    parts += [f"{count} {name}" for name, count in record.get("counts", {}).items()]
    if "class" in record:
        score = record.get("scores", {}).get(record["class"])
        parts = [record["class"] if score is None else f"{record['class']} {score:.2f}"]
    if record.get("not_seen", 0) >= 0.0005:
        parts.append(f"not seen {record['not_seen']:.1%}")
    if "lesion_share" in record:
        parts.append(f"lesions on {record['lesion_share']:.1%} of the leaf")
    frame = f" frame {record['frame']}" if "frame" in record else ""
    return f"{record['source']}{frame}: {', '.join(parts)} ({record['ms']:.0f} ms)"


def _cell(value: Any) -> Any:
    if isinstance(value, str) and value.lstrip(" ").startswith(FORMULA_STARTS):
        return f"'{value}"
    return round(value, 6) if isinstance(value, float) else value
