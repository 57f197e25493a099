import os
import re
from html.parser import HTMLParser

import pytest
from msgspec.structs import replace

from spotwing.pages.report.page import write_report
from spotwing.sim.faults import FAULTS
from spotwing.sim.runners.session import simulate
from tests.spotwing.sim.scenes import SMALL_RIG, scene, stripe

HOSTILE = '<script>alert("x")</script>'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.sources, self.words = set(), [], []
        self.feed(path.read_text(encoding="utf-8"))
        self.text = " ".join(" ".join(self.words).split())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.words.append(data)

    def number(self, pattern):
        return float(re.search(pattern, self.text)[1])


def report_of(scenario, folder, **options):
    return Page(write_report(simulate(scenario, out=folder, **options).logs[0]))


def test_the_page_is_offline_keeps_names_as_text_and_adds_up(tmp_path):
    grass = replace(SMALL_RIG.products[0], name=HOSTILE, rate_l_ha=200.0, compatible_with=("broadleaf",))
    rig = replace(SMALL_RIG, products=(grass, replace(SMALL_RIG.products[1], compatible_with=())))
    page = report_of(scene(stripe, 10, rig), tmp_path)
    assert "script" not in page.tags and HOSTILE in page.text
    assert len(page.sources) >= 4 and all(source.startswith("data:image/") for source in page.sources)
    sprayed_m2 = page.number(r"Sprayed: ([\d.]+) m²")
    assert sprayed_m2 == pytest.approx(page.number(r"([\d.]+) m² under the boom") / 4, rel=0.1)
    assert page.number(r"% 200 ([\d.]+)") == pytest.approx(0.02 * sprayed_m2, rel=0.02)


def test_ground_passed_with_a_dead_camera_is_not_seen_rather_than_clean(tmp_path):
    page = report_of(scene(stripe, 20), tmp_path, fault=FAULTS["camera-loss"])
    assert page.number(r"Not seen: ([\d.]+) m²") == pytest.approx(2 * 5 * 2, rel=0.25)
    assert page.number(r"camera silent \d+ ([\d.]+)") == pytest.approx(1.7, abs=0.25)


def test_a_dry_run_says_that_nothing_was_sprayed(tmp_path):
    page = report_of(scene(stripe, 4, wet=False), tmp_path)
    assert "nothing was sprayed" in page.text and "First spray never" in page.text
    assert page.number(r"Would be sprayed: ([\d.]+) m²") > 1


@pytest.mark.parametrize("share", [0, 0.01, 0.06, 0.5])
def test_a_log_that_was_cut_still_gives_a_report(tmp_path, share):
    simulate(scene(metres=2), out=tmp_path)
    for path in [*tmp_path.glob("*.log"), *tmp_path.glob("frames/*")]:
        os.truncate(path, int(share * path.stat().st_size))
    assert "Holds" in Page(write_report(tmp_path)).text
