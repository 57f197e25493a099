"""Reads a report as text."""

import json
import re
from html.parser import HTMLParser

from spotwing.pages.report.page import write_report
from spotwing.sim.runners.session import simulate


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.path, self.words, self.tables, self.sources = path, [], {}, []
        self._tag = self._rows = None
        self.feed(path.read_text(encoding="utf-8"))
        self.text = " ".join(" ".join(self.words).split())

    def handle_starttag(self, tag, attributes):
        self._tag = tag
        self.sources += [value for name, value in attributes if name in ("src", "href")]
        if tag == "table":
            self._rows = self.tables[dict(attributes)["id"]] = []
        elif tag == "tr":
            self._rows.append([])
        elif tag in ("td", "th"):
            self._rows[-1].append("")

    def handle_endtag(self, tag):
        self._tag, self._rows = None, None if tag == "table" else self._rows

    def handle_data(self, data):
        if self._tag == "script" and data.startswith("{"):
            self.layers = {layer["name"]: layer for layer in json.loads(data)["layers"]}
        elif self._tag not in ("script", "style"):
            self.words.append(data)
            if self._rows and self._rows[-1]:
                self._rows[-1][-1] += data.strip()

    def number(self, pattern):
        return float(re.search(pattern, self.text)[1].replace(",", ""))

    def column(self, table, index):
        """Return a column's numbers by the first cell of their row."""
        return {row[0]: float(row[index].replace(",", "")) for row in self.tables[table][1:]}


def report_of(scenario, folder, **options):
    return Page(write_report(simulate(scenario, out=folder, **options).logs[0]))
