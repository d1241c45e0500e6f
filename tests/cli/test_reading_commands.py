"""What show, query and lineage print, and that annotate reads it back."""

import csv
import io
import json
import os
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import click
import numpy as np
import pandas as pd
import pytest
from support import FIXTURE_NAMES, FIXTURES, derived, document, local, model, rows_of, run, segmentation

import pmmlfi

FOREST = FIXTURES / "forest.pmml"
AWKWARD = [
    "=SUM(A1)",
    "'=quoted",
    "'plain",
    "@at",
    "-1",
    "+x",
    'a,"b";c',
    " padded ",
    "two\nlines",
    "a\rb",
    "NA",
    "年",
]


def in_a_process(*args, **options):
    command = [sys.executable, "-m", "pmmlfi", *map(str, args)]
    return subprocess.run(command, stderr=subprocess.PIPE, text=True, check=False, **options)


def test_show_ranks_fields_with_shares_and_bars(write):
    path = write("m.pmml", document(model(inputs={"a": 1, "b": 3, "c": None, "d": -2}), "abcdy"))
    assert run("show", path).stdout.splitlines() == [
        "field  importance  share",
        "b               3  75.0%  " + "█" * 24,
        "a               1  25.0%  " + "█" * 8,
        "c               0   0.0%",
        "d              -2   0.0%",
    ]


@pytest.mark.parametrize(
    ("command", "header"),
    [
        (["show"], "field,importance,share"),
        (["show", "--features"], "name,importance,share"),
        (["query"], "file,segment,model,field,importance"),
        (["query", "--summary"], "file,field,count,mean,std,min,max"),
        (["lineage"], "segment,name,source,share"),
        (["validate"], "file,line,severity,message"),
    ],
)
def test_csv_and_json_hold_the_same_documented_columns(command, header):
    columns, *rows = csv.reader(io.StringIO(run(*command, FOREST, "--format", "csv").stdout))
    assert ",".join(columns) == header
    assert rows == [[str(record[column]) for column in columns] for record in rows_of(*command, FOREST)]


@pytest.mark.parametrize(
    ("content", "options", "advice"),
    [
        (model(), [], "states no importances. Compute them with `pmmlfi annotate"),
        (model(inputs={"a": 1}), ["--features"], "Leave out --features"),
        (model("MiningModel", segmentation(model(), model(inputs={"a": 1}))), [], "--segment /2"),
    ],
)
def test_show_says_what_to_do_when_there_is_nothing_to_show(content, options, advice, write):
    result = run("show", write("m.pmml", document(content)), *options)
    assert (result.code, result.stdout) == (0, "")
    assert advice in result.stderr


@pytest.mark.parametrize("style", ["csv", "json"])
@pytest.mark.parametrize("printed", [["show"], ["show", "--features"], ["query"], ["query", "--as-written"]])
@pytest.mark.parametrize("name", ["forest", "lightgbm", "awkward"])
def test_what_is_printed_can_be_annotated_back(name, printed, style, write, tmp_path):
    source = FIXTURES / f"{name}.pmml"
    if name == "awkward":
        file = pmmlfi.read(document(model(inputs=AWKWARD), [*AWKWARD, "y"]))
        file.annotate({each: at / 7 - 1 for at, each in enumerate(AWKWARD)})
        file.write(source := tmp_path / "awkward.pmml")
    table, out = write("table", run(*printed, source, "--format", style).stdout), tmp_path / "out.pmml"
    assert run("annotate", source, "--from", table, "-o", out).code == 0
    before, after = (
        pmmlfi.read(path).query(as_written=printed != ["query"]).set_index(["segment", "field"]).importance
        for path in (source, out)
    )
    assert after.to_dict() == pytest.approx(before.to_dict(), abs=1e-12)


def test_resolved_rows_go_back_to_a_members_overlapping_derived_inputs(write):
    fields = local(derived("ab", "a", "b"), derived("ac", "a", "c"), derived("bc", "b", "c"))
    member = model(inputs={"ab": 4, "ac": None, "bc": None, "a": None, "d": 1})
    path = write("m.pmml", document(model("MiningModel", fields + segmentation(member), "abcd"), "abcdy"))
    before = [row["importance"] for row in rows_of("query", path)]
    table = write("table", run("query", path, "--format", "csv").stdout)
    assert run("annotate", path, "--from", table, "--in-place").code == 0
    assert [row["importance"] for row in rows_of("query", path)] == pytest.approx(before, abs=1e-12)
    assert min(pmmlfi.read(path).model.segments[0].stated_fields().values()) >= 0


def test_segment_picks_the_model_or_its_rows_and_npy_takes_names(write, tmp_path):
    path = write("m.pmml", document(model("MiningModel", segmentation(model(), model()))))
    np.save(array := tmp_path / "values.npy", [3.0, 1.0])
    options = ["--from", array, "--names", write("names.txt", "b\na\n"), "--normalize"]
    assert run("annotate", path, *options, "--segment", "/1", "--in-place").code == 0
    table = write("t.csv", "segment,name,importance\n/1,a,7\n/2,a,9\n")
    assert run("annotate", path, "--from", table, "--segment", "/2", "--in-place").code == 0
    assert [row["importance"] for row in rows_of("query", path)] == [0.25, 0.75, 9, 0]


def test_a_formula_stays_text_in_a_spreadsheet(write):
    path = write("m.pmml", document(model(inputs={"=SUM(A1)": -1.5}), ["=SUM(A1)", "y"]))
    assert run("show", path, "--format", "csv").stdout.splitlines()[1] == "'=SUM(A1),-1.5,0.0"


def test_a_name_cannot_steer_the_terminal(write):
    path = write("m.pmml", document(model(inputs={"a\x9b2J\nb": 1})))
    assert run("show", path).stdout.splitlines()[1].startswith(r"a\x9b2J\nb ")


@pytest.mark.parametrize("name", FIXTURE_NAMES)
def test_the_python_query_is_the_commands(name):
    path = FIXTURES / f"{name}.pmml"
    assert pmmlfi.read(path).query().to_dict("records") == rows_of("query", path)


def test_a_closed_pipe_is_silent():
    reader, writer = os.pipe()
    os.close(reader)
    result = in_a_process("query", FOREST, stdout=writer)
    os.close(writer)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_output_to_a_full_disk_is_an_error():
    with Path("/dev/full").open("w") as full:
        result = in_a_process("query", FOREST, stdout=full)
    assert (result.returncode, result.stderr) == (
        2,
        "Error: The output cannot be written: No space left on device.\n",
    )


@pytest.mark.parametrize(
    "command",
    [
        ["show"],
        ["query"],
        ["lineage"],
        ["validate"],
        ["annotate", "--from", FIXTURES / "importances.csv", "-o", os.devnull],
    ],
    ids=lambda command: command[0],
)
def test_the_quick_commands_load_no_heavy_library(command):
    result = in_a_process(
        *command, FOREST, stdout=subprocess.DEVNULL, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    )
    loaded = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert (result.returncode, "lxml.etree" in loaded) == (0, True)
    assert "numpy" not in loaded or command[0] == "annotate"  # whose table Arrow reads
    assert not loaded & {"pandas", "numba", "tensorflow", "matplotlib", "joblib", "xmlschema"}
    assert "pmmlfi.cli.data" not in loaded or command[0] == "annotate"


def test_every_command_in_the_folder_can_be_run():
    from pmmlfi.cli import main

    files = [
        import_module(f"pmmlfi.cli.{each.stem}") for each in Path(main.__file__).parent.glob("[a-z]*.py")
    ]
    defined = {each for file in files for each in vars(file).values() if isinstance(each, click.Command)}
    assert set(main.main.commands.values()) == defined - {main.main}


def test_a_name_is_escaped_alike_in_a_table_and_in_python(write):
    name = "a&#10;b&#x9b;c&#x202e;d\u00a0e"
    path = write("m.pmml", document(model(inputs={"NAME": 1}), ["NAME", "y"]).replace(b"NAME", name.encode()))
    shown = "a\\nb\\x9bc\\u202ed\u00a0e"
    assert shown in run("show", path).stdout
    assert shown in repr(pmmlfi.read(path))


def test_the_options_for_a_supplied_table(write, tmp_path):
    path = write("m.pmml", document(model(inputs=["年龄", "b"]), ["年龄", "b", "y"]))
    table = write("t.csv", "name,coef,t\n年龄,-3,7\nb,1,9\n".encode("gbk"))
    options = ["--column", "coef", "--abs", "--encoding", "gbk"]
    assert run("annotate", path, "--from", table, *options, "--in-place").code == 0
    assert [(row["field"], row["importance"]) for row in rows_of("show", path)] == [("年龄", 3), ("b", 1)]
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        for sheet, value in (("old", 5), ("new", 6)):
            pd.DataFrame({"name": ["b"], "importance": [value]}).to_excel(book, sheet_name=sheet)
    assert "--sheet" in run("annotate", path, "--from", tmp_path / "t.xlsx", "--in-place").stderr
    assert run("annotate", path, "--from", tmp_path / "t.xlsx", "--sheet", "new", "--in-place").code == 0
    assert rows_of("show", path)[0]["importance"] == 6


def test_show_writes_the_record_that_annotate_wrote(tmp_path):
    path, first, second = (tmp_path / name for name in ("m.pmml", "1.json", "2.json"))
    assert "no record" in run("show", FOREST, "--provenance", first).stderr
    assert run("annotate", FOREST, "--method", "splits", "-o", path, "--provenance", first).code == 0
    assert run("show", path, "--provenance", second).code == 0
    assert json.loads(second.read_text()) == json.loads(first.read_text()) | {"notes": []}
