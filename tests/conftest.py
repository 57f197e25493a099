import os
from pathlib import Path

import pytest
from hypothesis import settings

os.environ.setdefault("SPOTWING_NO_TIMING", "1")  # or each new graph would be timed on every engine

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real data sets. CI must have it; elsewhere the tests that need it are skipped."""
    folder = os.environ.get("SPOTWING_DATA")
    if folder is None and not os.environ.get("CI"):
        pytest.skip("set SPOTWING_DATA to the folder of real data sets")
    assert folder and Path(folder).is_dir(), f"SPOTWING_DATA={folder} is not a folder"
    return Path(folder).resolve()
