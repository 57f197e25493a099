import json

import pytest

from spotwing.cli.main import main
from tests.spotwing.maps.simulated import scenario
from tests.spotwing.maps.surveys import Painted, fly_survey


@pytest.fixture
def run_map(capsys, monkeypatch, tmp_path):
    """Runs `spotwing map`, into `tmp_path / "maps"` unless told, and returns its status, summary and messages."""
    from spotwing.maps import sources

    load = sources.load_model
    monkeypatch.setattr(
        sources, "load_model", lambda name, allowed: Painted() if name == "painted" else load(name, allowed)
    )

    def run(*arguments):
        with pytest.raises(SystemExit) as exit:
            main(["map", "--json", "--out", str(tmp_path / "maps"), *map(str, arguments)])
        out, err = capsys.readouterr()
        return exit.value.code, json.loads(out) if out else None, err

    return run


@pytest.fixture(scope="session")
def survey(tmp_path_factory):
    return fly_survey(tmp_path_factory.mktemp("survey"), scenario().field)
