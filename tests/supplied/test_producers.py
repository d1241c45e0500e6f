"""Tables that other producers really wrote, and inputs that were once misread."""

import csv

import pandas as pd
import pytest
from support import SHARED, needs_shared, run

import pmmlfi

pytestmark = needs_shared
PRODUCERS, FAULTS = SHARED / "producers", SHARED / "faults"


@pytest.mark.parametrize("table", sorted(PRODUCERS.glob("*/importances.csv")), ids=lambda t: t.parent.name)
def test_a_producers_table_gives_its_fields_importances(table):
    with (PRODUCERS / "INDEX.tsv").open(encoding="utf-8") as index:
        columns = {row["case"]: row["column"] for row in csv.DictReader(index, delimiter="\t")}
    column = columns[table.parent.name] or None
    expected = pd.read_csv(table.with_name("field-importances.csv"), index_col="field").importance
    from_file, from_frame = (pmmlfi.read(table.with_name("model.pmml")) for _ in range(2))
    from_file.annotate_from(table, column=column)
    from_frame.annotate(pd.read_csv(table), column=column)
    for file in (from_file, from_frame):
        assert file.model.field_importances.sub(expected, fill_value=0).abs().max() < 1e-9


@pytest.mark.parametrize(
    ("case", "table", "advice"),
    [
        ("array-reorder", "imp.npy", "--names"),
        ("signed-coef", "coef.csv", "--abs"),
        ("svd", "../tables/ranks.csv", "holds ranks"),
    ],
)
def test_what_would_be_misread_is_refused(case, table, advice, tmp_path):
    result = run(
        "annotate", FAULTS / case / "model.pmml", "--from", FAULTS / case / table, "-o", tmp_path / "o"
    )
    assert result.code == 2
    assert advice in result.stderr


def annotated(case):
    file = pmmlfi.read(FAULTS / case / "model.pmml")
    file.annotate_from(FAULTS / case / "imp.csv")
    return file.model.stated_fields()


def test_words_norms_and_components():
    assert annotated("text-word-is-column")["review"] == pytest.approx(6.179282 + 1.494811)
    assert list(annotated("svd").values()) == pytest.approx([1 / 8] * 8)
    reference = pmmlfi.read(FAULTS / "normalizer" / "jpmml.pmml")
    assert annotated("normalizer") == pytest.approx(reference.model.stated_fields())
