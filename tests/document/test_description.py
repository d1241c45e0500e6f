"""What a Document prints, and how it answers a wrong argument."""

import pandas as pd
import pytest
from support import FIXTURES, document, model

import pmmlfi


def test_a_document_prints_its_model_and_its_top_fields():
    lines = repr(pmmlfi.read(FIXTURES / "forest.pmml")).splitlines()
    assert lines[0].endswith("PMML 4.4, MiningModel of 7 models, reads 7 fields, predicts 'default'.")
    assert lines[1:3] == ["  29.6%  debt", "  27.2%  income"]
    assert "states no importances" in repr(pmmlfi.read(FIXTURES / "boosted.pmml"))


def test_names_stay_text_and_a_bad_value_does_not_stop_printing():
    file = pmmlfi.read(document(model(inputs={"<b>\n": 1}, target="<i>"), ["<b>\n", "<i>"]))
    assert "<b>\\n" in repr(file)
    assert "&lt;b&gt;" in file._repr_html_()
    assert not any(markup in file._repr_html_() for markup in ("<b>", "<i>"))
    assert "not a finite number" in repr(pmmlfi.read(document(model(inputs={"a": "NaN"}))))


@pytest.mark.parametrize(
    "call",
    [
        lambda _: pmmlfi.read(None),
        lambda file: pmmlfi.read(file),
        lambda file: pmmlfi.read(file.to_bytes().decode()),
        lambda file: file.write(None),
        lambda file: file.query(3),
        lambda file: file.query([3]),
        lambda file: file.xpath(None),
        lambda file: file.xpath("$a", a=object()),
        lambda file: file.validate(3),
        lambda file: file.annotate({"age": 1}, ["/1"]),
        lambda file: file.annotate([1], names=3),
        lambda file: file.annotate({"age": 1}, column="gain"),
        lambda file: file.annotate(pd.DataFrame({"name": ["age"], "gain": [1]}), column=3),
        lambda file: file.annotate_from(pd.Series({"age": 1})),
        lambda file: file.annotate_from(FIXTURES / "importances.csv", column=3),
    ],
)
def test_a_wrong_argument_is_named(call):
    with pytest.raises(pmmlfi.PmmlfiError):
        call(pmmlfi.read(FIXTURES / "boosted.pmml"))
