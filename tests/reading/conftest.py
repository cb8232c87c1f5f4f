import pytest

from openclaw_store.reading import Reader


@pytest.fixture
def reader(database):
    return Reader(database)
