"""A file is held to its own ModelVerification rows."""

import pytest
from markup import node, outputs, read, table, tree
from support import model, tag

import pmmlfi
from pmmlfi.errors import Note, collected_notes


def verification(rows, **tolerances):
    fields = (
        tag("VerificationField", field=name, column=f"c{at}", **tolerances) for at, name in enumerate(rows)
    )
    cells = (
        tag("row", *(f"<c{at}>{cell}</c{at}>" for at, cell in enumerate(row) if cell is not None))
        for row in zip(*rows.values(), strict=True)
    )
    return tag("ModelVerification", tag("VerificationFields", *fields), tag("InlineTable", *cells))


def doubling(rows, before="", **tolerances):
    return read(model(body=before + table(0, a=2) + verification(rows, **tolerances), inputs="a"))


def failed_rows(document):
    with collected_notes() as notes:
        found = pmmlfi.Scorer(document, outputs=False).compiled.verification
    assert len(notes) == bool(found.mismatches)
    return [each.row for each in found.mismatches]


def test_precision_is_a_share_of_the_expected_value():
    rows = {"a": [50, 50, -50, -50], "y": [100.00009, 100.00011, -100.00009, -100.00011]}
    assert failed_rows(doubling(rows)) == [2, 4]
    assert failed_rows(doubling(rows, precision=1e-5)) == []


def test_values_within_the_zero_threshold_are_zero():
    rows = {"a": [0.0004, 0.0006, 0], "y": [-0.001, 0, 0.002]}
    assert failed_rows(doubling(rows, zeroThreshold=0.001)) == [2, 3]


def test_a_missing_result_fails_unless_none_is_expected():
    assert failed_rows(doubling({"a": [None, None, None, 1], "y": [1, "NA", None, "NA"]})) == [1, 4]


def test_beside_outputs_the_target_is_the_true_value():
    rows = {"a": [1, 2], "y": [99, 99], "guess": [2, 5]}
    assert failed_rows(doubling(rows, outputs(guess="predictedValue"))) == [2]


def test_labels_are_compared_however_they_are_spelled():
    root = node("True", None, node("a < 0", 0), node("True", 1)) + verification(
        {"a": [-1, 1, 1], "y": [0, 1.0, 0]}
    )
    markup = tree(root=root, inputs="a", functionName="classification")
    assert failed_rows(read(markup, {"a": "double", "y": "integer"})) == [3]


def test_whoever_scores_the_file_is_told():
    message = (
        r"line \d+: the model fails 1 of its own 2 .* in row 2 it gives 4.0 for 'y', where the file expects 5"
    )
    with pytest.warns(Note, match=message):
        pmmlfi.Scorer(doubling({"a": [1, 2], "y": [2, 5]}))
