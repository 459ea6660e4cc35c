import os
from pathlib import Path

import pytest

# Tests are small and run side by side: more threads only fight over the cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

# Only `real_mirror` shows the mirror to a test. The other name carries it to xdist's workers.
MIRROR = os.environ.setdefault("FAIRPIPE_TESTS_MIRROR", os.environ.pop("FAIRPIPE_MIRROR", ""))


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    """Every test starts with an empty cache of its own."""
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("FAIRPIPE_CACHE", str(folder))
    return folder


@pytest.fixture
def real_mirror(monkeypatch):
    """The folder of real corpora; the test is skipped without one."""
    if not MIRROR or not Path(MIRROR).is_dir():
        pytest.skip("FAIRPIPE_MIRROR is not set")
    folder = Path(MIRROR).resolve()
    monkeypatch.setenv("FAIRPIPE_MIRROR", str(folder))
    return folder
