from pathlib import Path

import onnxruntime
import pytest

from edge.inference.onnx_runtime import PROVIDERS


@pytest.fixture
def gpu(monkeypatch, tmp_path):
    """A GPU build of ONNX Runtime that computes on the CPU, and falls back in silence for providers in `broken`.

    Those in `idle` load, but take no node, as TensorRT does with a graph that it cannot parse.
    """
    real = onnxruntime.InferenceSession

    class Mock(real):
        broken, idle, started = set(), set(), []

        def __init__(self, graph, options, providers, **_):
            real.__init__(self, graph, options, [PROVIDERS["cpu"]])
            self.asked, self.runs = dict(providers), 0
            self.started.append(self)

        def get_providers(self):
            return [name for name in self.asked if name not in self.broken]

        def end_profiling(self):
            profile = Path(real.end_profiling(self))
            working = next(name for name in self.get_providers() if name not in self.idle)
            profile.write_text(profile.read_text().replace(PROVIDERS["cpu"], working))
            return str(profile)

        def run(self, *arguments):
            self.runs += 1
            return real.run(self, *arguments)

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(onnxruntime, "InferenceSession", Mock)
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: list(PROVIDERS.values()))
    return Mock
