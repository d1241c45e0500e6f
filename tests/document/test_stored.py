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
    assert f"format-{record.version}" == path.stem
    assert (record.method, record.settings["rows"]) == ("permutation", "400")
    assert record.settings["metric"] == {1: "log_loss", 2: "calibrated_log_loss"}[record.version]
    assert [each.name for each in record.measures if each.std is not None] == document.model.inputs
    assert document.model.field_importances.sum() == pytest.approx(1)
    assert document.validate() == []
    (verdict,) = pmmlfi.audit(document, LOANS, select=["E", "V"])
    assert verdict.message.startswith("confirmed")


def test_format_2_keeps_the_fit_and_the_intervals():
    record = pmmlfi.read(STORED[1]).model.provenance
    assert (round(record.fit.auc, 2), record.fit.observed) == (0.92, pytest.approx(123 / 400))
    assert all(each.low < each.value < each.high for each in record.measures)
