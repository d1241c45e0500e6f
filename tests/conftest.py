import pandas as pd
import pytest
from hypothesis import settings
from support import LOANS

# Seeded and untimed, so that a run never depends on luck or on the machine.
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def loans():
    return pd.read_csv(LOANS)


@pytest.fixture
def write(tmp_path):
    """Put text or bytes into a new file, and give its path."""

    def write_file(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write_file
