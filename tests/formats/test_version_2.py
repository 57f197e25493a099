"""A flight log and a record of treated ground at format version 2. Never write them again."""

import shutil
from pathlib import Path

from edge.ground.origin import Origin
from edge.log.reader import FlightLog
from edge.log.treated_ground import TreatedGround
from tests.spotwing.setup.calling import printed_by

STORED = Path(__file__).with_name("version-2")


def test_a_flight_opens_whole_and_gives_its_report(tmp_path):
    flight = shutil.copytree(STORED / "flight-0001", tmp_path / "flight")
    log = FlightLog(flight)
    assert [len(list(log.ticks())), len(list(log.looks()))] == [131, 25]
    assert sum(len(tick.finished) for tick in log.ticks()) == 27
    printed_by("report", flight)
    assert "broadleaf" in (flight / "report.html").read_text()


def test_treated_ground_still_bars_the_next_flight():
    strokes, _ = TreatedGround(STORED, 24).dated(Origin(-35.3633, 149.1653), 1_780_003_600)
    assert len(strokes) == 30
