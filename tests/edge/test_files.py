import os
import signal
import subprocess
import sys

from hypothesis import given
from hypothesis import strategies as st

from edge.files import replacing, shortened, staging


@given(st.text("aé草.", min_size=80, max_size=300), st.integers(0, 20))
def test_a_shortened_name_fits_and_stays_apart_from_its_neighbour(stem, spare):
    names = {shortened(stem + end, spare) for end in "ab"}
    assert len(names) == 2 and all(len(os.fsencode(name)) + spare <= 255 for name in names)


def test_a_file_of_the_longest_name_can_be_replaced(tmp_path):
    with replacing(path := tmp_path / ("é" * 125 + "a.png")) as scratch:
        scratch.write_text("new")
    assert list(tmp_path.iterdir()) == [path]


def test_a_killed_command_leaves_no_output_and_the_next_clears_its_scratch(tmp_path):
    code = (
        "import os, pathlib, sys; from edge.files import staging\n"
        "with staging(pathlib.Path(sys.argv[1]), [], 'map') as folder:\n"
        "    (folder / 'weeds.shp').touch(); os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", code, tmp_path / "out"]).returncode == -signal.SIGKILL
    assert not (tmp_path / "out").exists()
    with staging(tmp_path / "out", ["weeds.*"], "map") as folder:
        (folder / "weeds.dbf").touch()
    assert [path.name for path in tmp_path.rglob("*")] == ["out", "weeds.dbf"]
