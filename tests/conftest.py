import numpy as np
import pytest
from hypothesis import settings

from benchmarks import networks

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def alarm():
    return networks.load("alarm").sample(2000)


@pytest.fixture
def chain(rng):
    """Codes for a -> b -> c, and an unrelated d."""
    a = rng.integers(0, 3, 300)
    b = np.where(rng.random(300) < 0.7, a, rng.integers(0, 3, 300))
    c = np.where(rng.random(300) < 0.7, b, rng.integers(0, 3, 300))
    return np.column_stack([a, b, c, rng.integers(0, 2, 300)])


@pytest.fixture
def small_limits(monkeypatch):
    """Makes small tables take the routes of those that do not fit in memory."""
    monkeypatch.setattr("gsquare.data.stored.lazy.MOST_VALUES_IN_MEMORY", 0)
    monkeypatch.setattr("gsquare.data.stored.base._CHUNK_ROWS", (1000, 1000))
    for module in "base", "lazy", "arrays":
        monkeypatch.setattr(f"gsquare.data.stored.{module}.BLOCK_VALUES", 60_000)
    monkeypatch.setattr("gsquare.data.stored.arrays._MOST_BLOCK_BYTES", 300_000)
    monkeypatch.setattr("gsquare.data.stored.arrays._SLAB_BYTES", 300_000)
