"""A CSV file whose columns are known only once every picture has been scanned."""

import csv
import json
import tempfile
from collections.abc import Iterable
from typing import Any, TextIO


class CsvTable:
    """Rows wait in a scratch file, so memory does not grow with their number."""

    def __init__(self) -> None:
        self._columns: dict[str, None] = {}
        self._rows = tempfile.TemporaryFile("w+")  # noqa: SIM115

    def add(self, rows: Iterable[dict[str, Any]]) -> None:
        for row in rows:
            self._columns |= dict.fromkeys(key for key, value in row.items() if value != "")
            self._rows.write(json.dumps(row) + "\n")

    def write(self, file: TextIO) -> None:
        with self._rows as rows:
            rows.seek(0)
            writer = csv.DictWriter(file, self._columns, extrasaction="ignore", lineterminator="\n")
            writer.writeheader()
            writer.writerows(map(json.loads, rows))
