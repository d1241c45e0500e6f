"""The public interface, and the shape of the package behind it."""

import ast
import inspect
import json
import pickle
from collections import Counter
from dataclasses import dataclass
from graphlib import TopologicalSorter

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from support import FIXTURES, LOANS, ROOT, run

import pmmlfi
from pmmlfi.document.provenance import Measure
from pmmlfi.errors import DataError
from pmmlfi.importance.measurement import Measurement
from pmmlfi.methods.base import Method
from pmmlfi.methods.registry import METHODS
from pmmlfi.methods.settings import COUNT, setting

BOOSTED = FIXTURES / "boosted.pmml"
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): ast.parse(
        path.read_bytes()
    )
    for path in (ROOT / "pmmlfi").rglob("*.py")
}


@dataclass(frozen=True, kw_only=True)
class NameLength(Method):
    """A field's importance is the length of its name."""

    name = "length"

    power: int = setting(1, COUNT)

    def measure(self, study):
        return Measurement([Measure(field, np.float64(len(field)) ** self.power) for field in study.fields])


def test_a_new_method_is_a_class_and_a_line(monkeypatch):
    monkeypatch.setitem(METHODS, NameLength.name, NameLength)
    assert "housing" in run("rank", BOOSTED, "--method", "length").stdout
    document = pmmlfi.read(BOOSTED)
    document.annotate(pmmlfi.measure(document, method=NameLength(power=2)))
    assert document.model.field_importances["debt"] == pytest.approx(16 / (9 + 16 + 2 * 36 + 2 * 49))
    assert NameLength.from_record(document.model.provenance) == NameLength(power=2)
    assert document.validate() == []
    (verdict,) = pmmlfi.audit(document, LOANS, select=["E", "V001"])
    assert verdict.message.startswith("confirmed")


def test_annotating_with_a_ranking_writes_what_the_command_does(tmp_path):
    run(
        "annotate",
        BOOSTED,
        "--data",
        LOANS,
        "-o",
        tmp_path / "out.pmml",
        "--provenance",
        tmp_path / "record.json",
    )
    document, ranking = pmmlfi.read(BOOSTED), pmmlfi.measure(BOOSTED, LOANS)
    document.annotate(pickle.loads(pickle.dumps(ranking)))
    assert document.to_bytes() == (tmp_path / "out.pmml").read_bytes()
    assert document.model.provenance == ranking.provenance
    record = json.loads((tmp_path / "record.json").read_text())
    assert (record["version"], record["fit"]["auc"]) == (2, ranking.fit.auc)
    assert record["settings"]["dataHash"].startswith("sha256:")


@pytest.mark.parametrize("name", ["rank", "contributions", "diff"])
def test_functions_that_give_a_frame_can_be_sent_to_workers(name):
    function = getattr(pmmlfi, name)
    assert pickle.loads(pickle.dumps(function)) is function


def test_a_ranking_of_another_models_fields_is_refused():
    with pytest.raises(DataError, match="has no 'children'"):
        pmmlfi.read(BOOSTED).annotate(pmmlfi.measure(FIXTURES / "logistic.pmml", LOANS))


def test_a_ranking_carries_its_notes_and_prints_them(loans):
    ranking = pmmlfi.measure(
        BOOSTED,
        loans.assign(
            default=loans.default.mask(loans.index < 3), purpose=loans.purpose.mask(loans.index == 9, "<b>")
        ),
    )
    assert any("4 of 400 rows are left out" in each for each in ranking.notes)
    assert all(each in repr(ranking) for each in ("AUC", "debt", "left out"))
    assert "&lt;b&gt;" in ranking._repr_html_()
    assert ranking.plot().axes[0].get_yticklabels()[0].get_text() == "debt"


def test_any_form_of_model_and_rows_gives_the_same_ranking(loans):
    expected, document = pmmlfi.rank(BOOSTED, LOANS), pmmlfi.read(BOOSTED)
    scorer = pmmlfi.Scorer(document)
    for model in (str(BOOSTED), document, scorer, pickle.loads(pickle.dumps(scorer))):
        pd.testing.assert_frame_equal(pmmlfi.rank(model, loans), expected)
    for rows in (pa.Table.from_pandas(loans), pytest.importorskip("polars").read_csv(LOANS)):
        pd.testing.assert_frame_equal(pmmlfi.rank(scorer, rows), expected)


@pytest.mark.parametrize(
    "arguments",
    [
        {"model": 3},
        {"model": pd.DataFrame()},
        {"data": [1, 2]},
        {"method": 7},
        {"segment": None},
        {"target": ["default"]},
        {"weights": pd.Series([1.0])},
        {"groups": ["age"]},
        {"features": "yes"},
        {"seed": -1},
        {"jobs": "all"},
        {"progress": True},
        {"method": "shap", "background": 1},
    ],
    ids=str,
)
def test_a_wrong_argument_gets_a_clear_error(arguments):
    with pytest.raises(pmmlfi.PmmlfiError):
        pmmlfi.measure(**{"model": BOOSTED, "data": LOANS, **arguments})


@pytest.mark.parametrize("name", pmmlfi.__all__)
def test_public_names_are_documented_and_take_real_keywords(name):
    public = getattr(pmmlfi, name)
    assert public.__doc__
    if inspect.isfunction(public):
        kinds = [each.kind for each in inspect.signature(public).parameters.values()]
        assert inspect.Parameter.VAR_KEYWORD not in kinds


@pytest.mark.parametrize(
    ("words", "offered"),
    [("rank --method co", "conditional"), ("annotate --metric bri", "brier"), ("diff --method ga", "gain")],
)
def test_names_complete_in_the_shell(words, offered, monkeypatch):
    for name, value in {
        "_PMMLFI_COMPLETE": "bash_complete",
        "COMP_WORDS": f"pmmlfi {words}",
        "COMP_CWORD": "3",
    }.items():
        monkeypatch.setenv(name, value)
    assert f"plain,{offered}" in run().stdout.splitlines()


def test_no_modules_import_each_other_even_for_types():
    def imported(tree):
        for each in ast.walk(tree):
            if isinstance(each, ast.Import):
                yield from (alias.name for alias in each.names)
            elif isinstance(each, ast.ImportFrom):
                inner = (f"{each.module}.{alias.name}" for alias in each.names)
                yield from (name if name in MODULES else each.module for name in inner)

    graph = {name: set(imported(tree)) & MODULES.keys() for name, tree in MODULES.items()}
    assert len(list(TopologicalSorter(graph).static_order())) == len(MODULES)


def test_no_class_name_is_used_twice():
    names = Counter(
        each.name for tree in MODULES.values() for each in tree.body if isinstance(each, ast.ClassDef)
    )
    assert [name for name, count in names.items() if count > 1 and not name.startswith("_")] == []
