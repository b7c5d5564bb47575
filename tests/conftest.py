import gc
import os
from collections import Counter
from pathlib import Path

import pytest


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    seen = Counter()
    for item in items:
        if thinned := item.get_closest_marker("thinned"):
            if seen[item.function] % thinned.args[0]:
                item.add_marker("slow")
            seen[item.function] += 1


def pytest_collection_finish():
    """Each full collection would otherwise walk every imported library and every test."""
    gc.freeze()


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public data sets, which is not part of the repository."""
    beside_checkout = Path(__file__).resolve().parents[2] / "shared" / "data"
    folder = Path(os.environ.get("INTERPLAY_DATA", beside_checkout))
    if not folder.is_dir():
        pytest.skip("needs the public data sets: set INTERPLAY_DATA to their folder")
    return folder


@pytest.fixture(scope="session")
def in_postgresql():
    from databases import postgresql

    with postgresql() as run:
        yield run
