import json
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge.errors import InputError
from edge.log.reader import FlightLog
from edge.log.writer import LogWriter, claim_flight_folder
from spotwing.sim.runners.session import simulate
from tests.spotwing.sim.scenes import scene

NOON_S = 1_800_000_000.0


@pytest.fixture(scope="module")
def flight(tmp_path_factory):
    return simulate(scene(metres=2), out=tmp_path_factory.mktemp("flight")).logs[0]


@pytest.fixture
def copy(flight, tmp_path):
    return shutil.copytree(flight, tmp_path / "copy")


def record_ends(data):
    ends = [0]
    while ends[-1] < len(data):
        ends.append(ends[-1] + 8 + int.from_bytes(data[ends[-1] : ends[-1] + 4], "little"))
    return ends[1:]


@settings(max_examples=25)
@given(st.floats(0, 1), st.sampled_from([b"", bytes(4096), b"\xff" * 64]))
def test_a_log_cut_at_any_byte_gives_all_that_came_before(flight, tmp_path_factory, share, tail):
    cut = shutil.copytree(flight, tmp_path_factory.mktemp("cut") / "log")
    for name, read in (("control.log", FlightLog.control), ("vision-001.log", FlightLog.looks)):
        data = (flight / name).read_bytes()
        kept = data[: round(share * len(data))] + tail
        (cut / name).write_bytes(kept)
        whole = sum(kept[:end] == data[:end] for end in record_ends(data))
        assert repr(list(read(FlightLog(cut)))) == repr(list(read(FlightLog(flight)))[:whole])  # NaN is in there


@settings(max_examples=25)
@given(st.floats(0, 1, exclude_max=True), st.integers(0, 7))
def test_a_flipped_bit_loses_only_its_own_record(flight, tmp_path_factory, share, bit):
    log = FlightLog(shutil.copytree(flight, tmp_path_factory.mktemp("flipped") / "log"))
    for name, read in (("control.log", FlightLog.control), ("vision-001.log", FlightLog.looks)):
        data = bytearray((flight / name).read_bytes())
        at, ends = int(share * len(data)), [0, *record_ends(data)]
        data[at] ^= 1 << bit
        (log.folder / name).write_bytes(data)
        lost, records = sum(end <= at for end in ends) - 1, list(read(FlightLog(flight)))
        assert repr(list(read(log))) == repr(records[:lost] + records[lost + 1 :])
        assert [damage[:2] for damage in log.damage[log.folder / name]] == [(ends[lost], ends[lost + 1])]


def test_pymavlink_reads_both_directions_from_the_tlog(flight):
    from pymavlink import mavutil

    log = mavutil.mavlink_connection(str(flight / "flight.tlog"))
    heard = {(message.get_srcComponent(), message.get_type()) for message in iter(log.recv_match, None)}
    log.close()
    assert {(1, "ATTITUDE"), (1, "SERVO_OUTPUT_RAW"), (191, "HEARTBEAT"), (191, "STATUSTEXT")} <= heard


def test_a_newer_log_is_refused_by_name(copy):
    header = json.loads((copy / "flight.json").read_text())
    (copy / "flight.json").write_text(json.dumps(header | {"format_version": 99}))
    with pytest.raises(InputError, match=r"flight\.json: format version 99.*Upgrade"):
        FlightLog(copy)


def test_a_folder_of_flights_is_not_a_flight(tmp_path):
    with pytest.raises(InputError, match="not a flight log"):
        FlightLog(tmp_path)


def test_flight_numbers_go_on_after_a_gap(tmp_path):
    (tmp_path / "flight-0007").mkdir()
    (tmp_path / "flight-notes").mkdir()
    assert claim_flight_folder(tmp_path).name == "flight-0008"


def test_records_wait_for_a_disk_that_refuses_them_and_none_is_lost(tmp_path):
    (tmp_path / "blocked").touch()
    writer = LogWriter()
    journal = writer.open(tmp_path / "blocked" / "log")
    journal.append(b"first")
    writer.step(0.0)
    assert "blocked" in writer.problem(0.0)
    (tmp_path / "blocked").unlink()
    journal.append(b" second")
    writer.step(1.0)
    assert writer.problem(1.0) is None
    assert journal.path.read_bytes() == b"first second"
    assert writer.problem(5.0) == "the disk does not answer"
    writer.close()
