"""pmmlfi against JPMML's own annotations, and against the article's figures."""

import csv
import gzip

import pytest
from lxml import etree
from support import FIXTURES, REFERENCED_EXPORTS, SHARED, answers, export_file, needs_shared, rows_of, run

import pmmlfi


def statements(path):
    """Each MiningSchema's attributes, statistics and rows, read with plain lxml."""
    content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    table = "{*}Extension[@name='X-FeatureImportances']/{*}InlineTable/{*}"
    return [
        (
            {f.get("name"): float(f.get("importance")) for f in schema.iterfind("*[@importance]")},
            {e.get("name"): float(e.get("value")) for e in schema.iterfind(table + "Extension")},
            sorted((row[0].text, float(row[1].text)) for row in schema.iterfind(table + "row")),
        )
        for schema in etree.fromstring(content).iter("{*}MiningSchema")
    ]


def annotated(export, tmp_path):
    table, out = SHARED / "exports" / export / "features.csv", tmp_path / "out.pmml"
    result = run("annotate", export_file(export), "--from", table, "-o", out)
    assert result.code == 0, result.stderr
    return out


@pytest.mark.parametrize("export", REFERENCED_EXPORTS)
def test_every_segment_states_what_jpmml_states(export, tmp_path):
    tolerance = 1e-6 if "xgboost" in export.name else 1e-12
    ours, theirs = statements(annotated(export, tmp_path)), statements(export_file(export, "reference"))
    for (fields, statistics, rows), (their_fields, their_statistics, their_rows) in zip(
        ours, theirs, strict=True
    ):
        assert rows == their_rows
        assert statistics == pytest.approx(their_statistics, abs=tolerance, rel=0)
        if export.name != "polynomial-auto":
            assert fields == pytest.approx(their_fields, abs=tolerance, rel=0)


@needs_shared
def test_interactions_are_kept_where_jpmml_drops_them(tmp_path):
    ((fields, _, rows),) = statements(annotated("polynomial-auto", tmp_path))
    ((expected, _, _),) = statements(export_file("polynomial-auto", "reference"))
    interactions = [(name.split(":"), value) for name, value in rows if ":" in name]
    assert len(interactions) == 3
    for factors, value in interactions:
        for factor in factors:
            expected[factor] += value / 2
    assert fields == pytest.approx(expected, abs=1e-12, rel=0)


@needs_shared
def test_the_articles_tree(tmp_path):
    out = annotated("decision-tree-audit", tmp_path)
    ranking = rows_of("show", out)
    assert ranking[0]["importance"] == 0.22223500110363806
    assert " ".join(row["field"] for row in ranking) == (
        "Income Marital Hours Occupation Age Education Employment Gender"
    )
    features = [row["importance"] for row in rows_of("show", out, "--features")]
    assert (len(features), sum(map(bool, features))) == (49, 36)


@needs_shared
def test_the_articles_forest(tmp_path):
    out = annotated("random-forest-audit", tmp_path)
    rows = rows_of("query", out, "--field", "Occupation")
    assert [row["segment"] for row in rows] == ["/", *(f"/{number}" for number in range(1, 32))]
    printed = run("query", out, "--xpath", "//MiningField[@name = 'Occupation']/@importance").stdout
    assert list(map(float, printed.split())) == [row["importance"] for row in rows]


@needs_shared
def test_the_articles_boosted_model(tmp_path):
    out = annotated("gradient-boosting-audit", tmp_path)
    root, *members = (row["importance"] for row in rows_of("query", out, "--field", "Occupation"))
    assert (len(members), members.count(0)) == (31, 8)
    extremes = [root, min(filter(None, members)), max(members)]
    assert extremes == pytest.approx([0.1445742412830531, 0.00341113616139356, 0.4084976807753639], abs=1e-12)


def test_the_forest_fixture_is_annotated_as_jpmml_annotated_it(tmp_path):
    known = answers("forest")
    values = [known["importances"]["feature_importances_"], *known["member_importances"]]
    with (tmp_path / "table.csv").open("w", newline="") as table:
        writer = csv.writer(table)
        writer.writerow(["segment", "name", "importance"])
        for number, each in enumerate(values):
            writer.writerows(
                [f"/{number or ''}", *pair] for pair in zip(known["features"], each, strict=True)
            )
    document = pmmlfi.read(FIXTURES / "forest.pmml")
    for model in document.model.walk():
        document.annotate({model.inputs[0]: 1}, model.path)
    document.annotate_from(tmp_path / "table.csv")
    document.write(tmp_path / "out.pmml")
    for ours, theirs in zip(
        statements(tmp_path / "out.pmml"), statements(FIXTURES / "forest.pmml"), strict=True
    ):
        assert ours == (pytest.approx(theirs[0], abs=1e-12), pytest.approx(theirs[1], abs=1e-12), theirs[2])
