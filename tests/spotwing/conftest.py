import json

import pytest

from tests.spotwing.maps.simulated import scenario
from tests.spotwing.maps.surveys import Painted, fly_survey
from tests.spotwing.setup.calling import spotwing


@pytest.fixture
def run_map(monkeypatch, tmp_path):
    """Runs `spotwing map`, into `tmp_path / "maps"` unless told, and returns its status, summary and messages."""
    from spotwing.maps import sources

    load = sources.load_model
    monkeypatch.setattr(
        sources, "load_model", lambda name, allowed: Painted() if name == "painted" else load(name, allowed)
    )

    def run(*arguments):
        status, out, err = spotwing("map", "--json", "--out", tmp_path / "maps", *arguments)
        return status, json.loads(out) if out else None, err

    return run


@pytest.fixture(scope="session")
def survey(tmp_path_factory):
    return fly_survey(tmp_path_factory.mktemp("survey"), scenario().field)
