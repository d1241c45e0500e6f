"""What the tests share: paths, the command, and tiny documents."""

import json
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from typing import NamedTuple
from xml.sax.saxutils import quoteattr

import pytest
from click.testing import CliRunner

ROOT = Path(__file__).parent.parent
FIXTURES = ROOT / "fixtures"
SHARED = ROOT.parent / "shared"
LOANS = FIXTURES / "loans.csv"
FIXTURE_NAMES = ["tree", "forest", "boosted", "xgboost", "lightgbm", "logistic", "network"]

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the reference files in ../shared are absent")


def _cases(paths, folder):
    found = [pytest.param(path, id=str(path.relative_to(SHARED / folder))) for path in sorted(paths)]
    return found or [pytest.param(None, id="absent", marks=needs_shared)]


# For `parametrize`: every PMML file of the corpus, every export's folder, and those with a JPMML reference.
CORPUS = _cases([*SHARED.glob("corpus/**/*.pmml"), *SHARED.glob("corpus/**/*.pmml.gz")], "corpus")
EXPORTS = _cases((path.parent for path in SHARED.glob("exports/*/bare.pmml*")), "exports")
REFERENCED_EXPORTS = _cases((path.parent for path in SHARED.glob("exports/*/reference.pmml*")), "exports")


def export_file(export, stem="bare"):
    """The `bare` or `reference` file of an export, given by folder or name. It may be gzipped."""
    return next((SHARED / "exports" / export).glob(f"{stem}.pmml*"))


@cache
def answers(name):
    """The original object's answers for a fixture, as fixtures/README.md describes them."""
    return json.loads((FIXTURES / f"{name}.json").read_text())


class Result(NamedTuple):
    code: int
    stdout: str
    stderr: str


def run(*args):
    """Run the command through its entry point. A traceback fails the test."""
    (entry,) = entry_points(group="console_scripts", name="pmmlfi")
    result = CliRunner().invoke(
        entry.load(), list(map(str, args)), catch_exceptions=False, prog_name="pmmlfi"
    )
    return Result(result.exit_code, result.stdout, result.stderr)


def rows_of(*args):
    """The table that a command prints, as dicts. The command must succeed."""
    result = run(*args, "--format", "json")
    assert result.code == 0, result.stderr
    return json.loads(result.stdout)


def document(models, fields=("a", "b", "y"), *, dictionary="", version="4.4"):
    """A PMML document around some models' markup.

    `fields` are names of doubles, or map each name to a data type or to a list of categories.
    `dictionary` is the content of the TransformationDictionary.
    """
    kinds = fields if isinstance(fields, dict) else dict.fromkeys(fields, "double")
    declared = "\n".join(_data_field(name, kind) for name, kind in kinds.items())
    derived = f"<TransformationDictionary>{dictionary}</TransformationDictionary>\n" if dictionary else ""
    namespace = f"http://www.dmg.org/PMML-{version[0]}_{version[2]}"
    return (
        f'<PMML xmlns="{namespace}" version="{version}">\n<Header copyright=""/>\n'
        f"<DataDictionary>\n{declared}\n</DataDictionary>\n{derived}{models}\n</PMML>\n"
    ).encode()


def model(kind="RegressionModel", body="", inputs=("a", "b"), *, target="y", **attributes):
    """A model element. `inputs` are names, or map each name to its importance. `body` follows the schema."""
    stated = inputs if isinstance(inputs, dict) else dict.fromkeys(inputs)
    fields = [tag("MiningField", name=target, usageType="predicted")] if target else []
    fields += [tag("MiningField", name=name, importance=value) for name, value in stated.items()]
    schema = "".join(f"\n    {field}" for field in fields)
    content = f"\n  <MiningSchema>{schema}\n  </MiningSchema>\n  {body}\n"
    return tag(kind, content, **{"functionName": "regression", **attributes})


def segmentation(*members, method="average"):
    segments = "".join(f"\n<Segment><True/>{member}</Segment>" for member in members)
    return tag("Segmentation", segments, multipleModelMethod=method)


def derived(name, *sources, expression=None):
    """A DerivedField: the sum of `sources`, or the given expression."""
    references = "".join(tag("FieldRef", field=source) for source in sources)
    content = expression or tag("Apply", references, function="sum")
    return tag("DerivedField", content, name=name, optype="continuous", dataType="double")


def local(*derived_fields):
    return tag("LocalTransformations", "".join(derived_fields))


def _data_field(name, kind):
    if isinstance(kind, str):
        optype = "categorical" if kind in ("string", "boolean") else "continuous"
        return tag("DataField", name=name, optype=optype, dataType=kind)
    values = "".join(tag("Value", value=value) for value in kind)
    return tag("DataField", values, name=name, optype="categorical", dataType="string")


def tag(kind, /, *content, **attributes):
    pairs = "".join(
        f" {key}={quoteattr(str(value))}" for key, value in attributes.items() if value is not None
    )
    return f"<{kind}{pairs}>{''.join(content)}</{kind}>" if any(content) else f"<{kind}{pairs}/>"
