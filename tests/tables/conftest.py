import pytest

from pmmlfi.tables import batches, text


@pytest.fixture
def small_batches(monkeypatch):
    """Batches of a few rows, so that a small table has many."""
    monkeypatch.setattr(batches, "BATCH_BYTES", 200)
    monkeypatch.setattr(text, "_PIECE", 64)
