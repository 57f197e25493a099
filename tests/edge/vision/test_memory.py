import re

import pytest

from edge.errors import InputError
from edge.vision import memory
from edge.vision.model import Resources
from edge.vision.tiling.tiles import Tiling
from tests.edge.vision.colours import ColourModel

LARGE = Tiling(((2048, 2048),), margin=16, align=16, free=True, bytes_per_pixel=59.5)  # 256 MB with its copies


@pytest.fixture(autouse=True)
def resident_100_mb(monkeypatch):
    monkeypatch.setattr(memory, "resident_mb", lambda: 100.0)
    monkeypatch.setattr(memory, "keep_freed_blocks", lambda *_: None)


def within(memory_mb):
    return ColourModel(LARGE, resources=Resources(memory_mb=memory_mb))


def test_tiles_shrink_only_as_far_as_the_budget_needs():
    roomy, tight = within(500), within(250)
    assert memory.fit_budget(roomy, 50) == 100 + memory.SPARE_MB + 50 + 256 and roomy.tiling == LARGE
    assert 200 < memory.fit_budget(tight, 50) <= 250


def test_the_smallest_budget_named_in_a_refusal_holds():
    with pytest.raises(InputError, match="--memory-mb 120: too little") as refusal:
        memory.fit_budget(within(120), 50)
    least = int(re.findall(r"\d+", str(refusal.value))[-1])
    assert least - 5 < memory.fit_budget(within(least), 50) <= least


def test_workers_that_do_not_fit_are_dropped_without_costing_the_others_their_tiles():
    model = within(400)
    assert memory.fit_workers(model, 150, 4) == 1 and model.working_mb() > 100
    assert memory.fit_workers(within(400), 100, 4) == 2
