import subprocess
from dataclasses import replace

import msgspec
import numpy as np
import pytest

from edge.bundle.archive import pack_array, read_bundle
from edge.inference import selection
from edge.inference.selection import Trial, fastest, time_backends
from edge.inference.trial import try_form
from edge.vision import selfcheck
from edge.vision.model import Resources

pytest.importorskip("ncnn")


@pytest.fixture
def bundle(monkeypatch, tmp_path):
    monkeypatch.delenv("SPOTWING_NO_TIMING", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return read_bundle("blackgram-diseases")


@pytest.fixture
def times_ms(monkeypatch):
    """Stands in for the trials' processes. A backend without a time crashes, and each call is listed under None."""
    times = {None: []}

    def run(command, **_):
        times[None].append(provider := command[-2])
        if provider not in times:
            raise subprocess.CalledProcessError(-4, command)
        return subprocess.CompletedProcess(command, 0, msgspec.json.encode([Trial(provider, "float", times[provider])]))

    monkeypatch.setattr(selection.subprocess, "run", run)
    return times


def test_the_fastest_backend_is_timed_once_and_remembered(bundle, times_ms):
    times_ms.update(cpu=10, ncnn=6)
    assert [fastest(bundle, Resources(threads=2)) for _ in range(2)] == [Resources(2, None, "ncnn", "float")] * 2
    assert times_ms[None].count("ncnn") == 1
    assert fastest(bundle, Resources(provider="cpu")).provider == "cpu"


def test_a_small_gain_or_a_memory_budget_keeps_the_usual_backend(bundle, times_ms):
    times_ms.update(cpu=10, ncnn=9.5)
    assert fastest(bundle, Resources()).provider == "cpu"
    times_ms.update(ncnn=1)
    time_backends(bundle)
    assert fastest(bundle, Resources(memory_mb=200)).provider is None


def test_another_bundle_or_a_damaged_record_is_timed_again(bundle, times_ms, tmp_path):
    times_ms.update(cpu=10)
    fastest(bundle, Resources())
    next(tmp_path.rglob("*.json")).write_text("[{")
    fastest(bundle, Resources())
    fastest(replace(bundle, sha256="another"), Resources())
    assert times_ms[None].count("cpu") == 3


def test_nothing_is_timed_where_it_could_not_be_remembered(bundle, times_ms, tmp_path):
    (tmp_path / "spotwing").write_text("not a folder")
    assert fastest(bundle, Resources()) == Resources()
    assert not times_ms[None]


def test_a_backend_that_fails_the_self_check_gets_no_time(bundle):
    wrong = pack_array(-bundle.array(selfcheck.EXPECTED, np.float32))
    trial = try_form(replace(bundle, members={**bundle.members, selfcheck.EXPECTED: wrong}), "cpu", "float")
    assert trial.ms is None and "self-check" in trial.fault


def test_every_installed_backend_really_runs_a_built_in_model(bundle):
    trials = {trial.provider: trial for trial in time_backends(bundle)}
    assert all(trials[name].ms > 0 for name in ("cpu", "openvino", "ncnn")), trials
    assert trials["ncnn"].nodes["ncnn"] > 30
