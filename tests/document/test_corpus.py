"""The byte and schema promises, over files from some thirty producers."""

import csv
import gzip
import re
from collections import Counter

import pytest
from lxml import etree
from support import CORPUS, FIXTURE_NAMES, FIXTURES, SHARED, rows_of, run

import pmmlfi

FILES = [*CORPUS, *(pytest.param(FIXTURES / f"{name}.pmml", id=name) for name in FIXTURE_NAMES)]
# What annotating may add or remove, and nothing else.
IMPORTANCES = re.compile(
    r"""\s*<((?:\w+:)?)Extension name="X-FeatureImportances">.*?</\1Extension>"""
    r"""|(<(?:\w+:)?MiningField\b[^>]*?)\s+importance=["'][^"']*["']""",
    re.DOTALL,
)


def content_of(path):
    return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()


def without_importances(content):
    text = content.decode("utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "latin-1")
    return content[:2], IMPORTANCES.sub(lambda match: match[2] or "", text)


def annotate_all(document):
    """Give each model's inputs values that add up to less than 1, some of them with an exponent."""
    given = {}
    for model in document.model.walk():
        if model.inputs:
            given[model.path] = {name: 0.3 ** (1 + at * 5 % 17) / 20 for at, name in enumerate(model.inputs)}
            document.annotate(given[model.path], model.path)
    return given


@pytest.mark.parametrize("path", FILES)
def test_every_reading_command_works(path):
    plain = etree.fromstring(content_of(path), etree.XMLParser(huge_tree=True))
    top = plain.find("*/{*}MiningSchema")
    stated = {field.get("name"): float(field.get("importance")) for field in top.iterfind("*[@importance]")}
    shown = {row["field"]: row["importance"] for row in rows_of("show", path)}
    assert shown == dict.fromkeys(shown, 0) | stated
    queried = [row for row in rows_of("query", path, "--as-written") if row["segment"] == "/"]
    assert {row["field"]: row["importance"] for row in queried if row["field"] in shown} == shown
    names = [field.get("name") for field in plain.iter("{*}MiningField")]
    assert [row["result"] for row in rows_of("query", path, "--xpath", "//MiningField/@name")] == names
    shares = Counter()
    for row in rows_of("lineage", path):
        shares[row["segment"], row["name"]] += row["share"]
    assert shares == pytest.approx(dict.fromkeys(shares, 1))


@pytest.mark.parametrize("path", FILES)
def test_annotating_changes_only_importances_and_reads_back(path):
    document = pmmlfi.read(path)
    given = annotate_all(document)
    written = document.to_bytes()
    assert without_importances(written) == without_importances(content_of(path))

    again = pmmlfi.read(written)
    for segment, values in given.items():
        assert again.model.segment(segment).stated_fields() == pytest.approx(values, abs=1e-22, rel=0)
        assert dict(again.model.segment(segment).stated_features()) == values
    by_source = again.query().groupby("segment").importance.sum().to_dict()
    assert {each: by_source[each] for each in given} == pytest.approx(
        {s: sum(v.values()) for s, v in given.items()}
    )
    annotate_all(again)
    assert again.to_bytes() == written


def errors(document, xsd=None):
    return Counter(problem.message for problem in document.validate(xsd) if problem.severity == "error")


@pytest.mark.parametrize("path", CORPUS)
def test_annotating_adds_no_schema_error(path):
    document = pmmlfi.read(path)
    schemas = [None, SHARED / "xsd" / f"pmml-{(document.version or '4.4').replace('.', '-')}.xsd"]
    before = [errors(document, xsd) for xsd in schemas]
    annotate_all(document)
    assert [errors(document, xsd) - old for xsd, old in zip(schemas, before, strict=True)] == [{}, {}]


@pytest.mark.parametrize("path", CORPUS)
def test_files_that_the_dmg_schema_accepts_are_valid(path):
    with (SHARED / "corpus" / "MANIFEST.tsv").open(encoding="utf-8") as manifest:
        entries = {row["file"]: row for row in csv.DictReader(manifest, delimiter="\t")}
    entry = entries.get(str(path.relative_to(SHARED / "corpus")), {})
    result = run("validate", path)
    assert result.code in ((0,) if entry.get("xsd_valid") == "yes" else (0, 1)), result
    if entry.get("xsd_used", "-") != "-":
        problems = pmmlfi.read(path).validate(SHARED / "xsd" / f"pmml-{entry['xsd_used']}.xsd")
        assert bool(problems) == (entry["xsd_valid"] != "yes")
