import importlib.util
import sys

import numba
import pytest


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Return a function that imports a module with one kernel afresh, as a new process would."""
    source = tmp_path / "twice.py"
    source.write_text("from edge.vision.kernel import kernel\n@kernel\ndef twice(x):\n    return 2 * x\n")
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")

    def start():
        spec = importlib.util.spec_from_file_location("twice", source)
        module = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, "twice", module)
        spec.loader.exec_module(module)
        return module.twice

    return start


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_damaged_cache_is_compiled_again_and_mended(start, tmp_path, suffix):
    assert start()(2) == 4
    (cached,) = tmp_path.glob(f"__pycache__/*.{suffix}")
    cached.write_bytes(cached.read_bytes()[:40])
    assert start()(3) == 6
    mended = start()
    assert mended(4) == 8
    assert sum(mended.stats.cache_hits.values()) == 1


@pytest.mark.parametrize("user_cache_works", [True, False])
def test_a_read_only_install_still_runs(start, tmp_path, monkeypatch, user_cache_works):
    (tmp_path / "__pycache__").touch()  # a file in a folder's place stops even root from writing there
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / ("home" if user_cache_works else "__pycache__")))
    assert start()(2) == 4
    assert bool(list(tmp_path.rglob("*.nbc"))) == user_cache_works
