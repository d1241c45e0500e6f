import numpy as np
import pandas as pd
import pytest
from markup import linear, read, table
from support import FIXTURES, LOANS, document, model, run

import pmmlfi
from pmmlfi.errors import DataError, Note

OLD = document(model(body=table(), inputs={"a": 6, "b": 3, "c": 1}), "abcdy")
NEW = document(model(body=table(), inputs={"a": 0.2, "b": 0.5, "d": 0.3}), "abcdy")


def test_stated_shares_and_ranks_are_compared():
    with pytest.warns(Note, match=r"method .* is not recorded"):
        found = pmmlfi.diff(pmmlfi.read(OLD), pmmlfi.read(NEW)).set_index("field")
    assert found.verdict.to_dict() == {
        "a": "down, rank 1 to 3",
        "d": "added",
        "b": "up, rank 2 to 1",
        "c": "dropped",
    }
    assert found.change.tolist() == pytest.approx([-0.4, 0.3, 0.2, -0.1])


@pytest.mark.parametrize(("limit", "code"), [(0.39, 1), (0.4, 0)])
def test_the_exit_status(limit, code, write):
    assert run("diff", write("old.pmml", OLD), write("new.pmml", NEW), "--fail-above", limit).code == code


def test_different_methods_are_not_compared():
    old, new = (pmmlfi.read(FIXTURES / "tree.pmml") for _ in range(2))
    old.annotate_computed(method="splits")
    new.annotate_computed(LOANS)
    with pytest.raises(DataError, match=r"states splits and .* states permutation"):
        pmmlfi.diff(old, new)
    assert set(pmmlfi.diff(old, new, LOANS).verdict) == {"unchanged"}


def test_measured_changes_are_told_from_noise():
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 2)), columns=["a", "b"])
    rows["y"] = rows.a + rows.b
    old = read(linear(a=1, b=1))
    assert set(pmmlfi.diff(old, read(linear(a=1.001, b=1)), rows).verdict) == {"within noise"}
    assert pmmlfi.diff(old, read(linear(a=1, b=0.3)), rows).set_index("field").verdict["b"].startswith("down")


def test_both_versions_see_the_same_shuffles_though_one_rejects_rows():
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(99, 3)), columns=["a", "b", "y"])
    rows.loc[5, "a"] = np.nan
    lenient = linear(a=1, b=1).replace('name="a"/>', 'name="a" missingValueReplacement="0"/>', 1)
    assert set(pmmlfi.diff(read(linear(a=1, b=1)), read(lenient), rows).verdict) == {"unchanged"}
