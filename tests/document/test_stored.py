"""Files that a release wrote. They are never made again: each must open, whole, in every later one."""

from pathlib import Path

import pytest
from support import LOANS

import pmmlfi

STORED = sorted(Path(__file__).with_name("stored").glob("format-*.pmml"))


@pytest.mark.parametrize("path", STORED, ids=lambda path: path.stem)
def test_a_stored_file_opens_whole_and_its_record_reproduces(path):
    document = pmmlfi.read(path)
    record = document.model.provenance
    assert (record.method, record.settings["metric"], record.settings["rows"]) == (
        "permutation",
        "log_loss",
        "400",
    )
    assert [each.name for each in record.measures if each.std is not None] == document.model.inputs
    assert document.model.field_importances.sum() == pytest.approx(1)
    assert document.validate() == []
    (verdict,) = pmmlfi.audit(document, LOANS, select=["E", "V"])
    assert verdict.message.startswith("confirmed")
