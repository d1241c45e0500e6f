"""Many files at once."""

import gzip
import json
import os
import signal
import subprocess
import sys
from functools import partial

import joblib
import pytest
from support import document, model, rows_of, run

import pmmlfi
from pmmlfi.fleet import over_files

COUNT, BROKEN = 1000, 500
READABLE = [number for number in range(COUNT) if number != BROKEN]
CALLS = partial(pmmlfi.query_files, fields=["a"]), pmmlfi.validate_files, pmmlfi.audit_files


def stating(value):
    return document(model(inputs={"a": value}))


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fleet")
    for number in range(COUNT):
        content = stating(number).replace(b'name="y" usage', b'name="y" x-note="" usage')
        (folder / f"{number:04}.pmml").write_bytes(content[:-20] if number == BROKEN else content)
    return folder


def test_query_keeps_the_order_and_reports_a_broken_file(fleet):
    result = run("query", fleet, "--field", "a", "--jobs", 2, "--format", "json")
    assert [row["importance"] for row in json.loads(result.stdout)] == READABLE
    assert (result.code, result.stderr.count("\n"), "0500.pmml, line" in result.stderr) == (2, 1, True)


def test_validate_keeps_the_order_and_reports_a_broken_file(fleet):
    problems, failures = pmmlfi.validate_files(fleet, jobs=2)
    assert [problem.file for problem in problems] == [str(fleet / f"{number:04}.pmml") for number in READABLE]
    assert list(failures) == [str(fleet / "0500.pmml")]


@pytest.mark.skipif(joblib.cpu_count() < 2, reason="needs two cores")
def test_a_large_fleet_goes_to_workers_by_default(fleet):
    assert os.getpid() not in over_files(lambda _: [os.getpid()], fleet).rows


def test_the_same_calls_run_on_a_dask_cluster(fleet):
    distributed = pytest.importorskip("distributed")
    files = sorted(fleet.iterdir())[BROKEN - 10 : BROKEN + 10]
    options = {"n_workers": 2, "threads_per_worker": 2, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.Client(**options) as client, joblib.parallel_config(backend="dask"):
        on_cluster = [call(files) for call in CALLS]
        processes = over_files(lambda _: [os.getpid()], files).rows
        assert set(processes) <= set(client.run(os.getpid).values())
    assert on_cluster == [call(files, jobs=1) for call in CALLS]


def test_each_note_stays_with_its_file_when_workers_are_threads(write):
    files = [write(f"{number:03}.pmml", document(model())) for number in range(200)]
    with joblib.parallel_config(backend="threading"), pytest.warns(pmmlfi.errors.Note) as notes:
        pmmlfi.query_files(files, jobs=4)
    assert [str(each.message) for each in notes] == [f"{file}: states no importances." for file in files]


def test_no_jobs_is_bad_usage(fleet):
    assert run("query", fleet, "--jobs", 0).code == 2


def test_a_file_too_large_for_memory_loses_no_other_results():
    fleet = over_files(lambda file: [len(bytes(int(file)))], ["1", str(2**62), "2"], jobs=1)
    assert fleet == ([1, 2], {str(2**62): f"{2**62}: out of memory."})


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
def test_a_file_that_kills_its_worker_loses_no_other_results():
    def job(file):
        return os.kill(os.getpid(), signal.SIGKILL) if file == "2" else [file]

    rows, failures = over_files(job, ["1", "2", "3"], jobs=2)
    assert (rows, list(failures), "was killed" in failures["2"]) == (["1", "3"], ["2"], True)


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
@pytest.mark.parametrize(("name", "code"), [("SIGINT", 130), ("SIGTERM", 143)])
def test_a_signal_stops_the_workers_without_a_word(name, code, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe.pmml")
    script = "import signal, runpy; signal.signal(2, signal.default_int_handler); "
    script += "runpy.run_module('pmmlfi', run_name='__main__')"
    command = [sys.executable, "-c", script, "query", pipe, pipe, "--jobs", "2"]
    process = subprocess.Popen(command, stderr=subprocess.PIPE, start_new_session=True)
    with pipe.open("wb"):  # this waits until a worker is reading
        # A terminal sends Ctrl-C to all the processes; a scheduler sends SIGTERM to the first.
        (os.killpg if name == "SIGINT" else os.kill)(process.pid, getattr(signal, name))
        _, errors = process.communicate(timeout=30)  # a worker that lived on would keep stderr open
    assert (process.returncode, errors) == (code, b"")


def test_a_folder_gives_its_models_at_any_depth(write, tmp_path):
    write("b/deep.PMML", stating(2))
    write("a.pmml.gz", gzip.compress(stating(1)))
    write("c.xml", stating(3))
    write("notes.txt", "")
    write(".git/old.pmml", stating(9))
    assert [row["importance"] for row in rows_of("query", tmp_path, "--field", "a")] == [1, 2, 3]
    assert run("query", tmp_path, "--xpath", "//@importance").stdout == "1\n2\n3\n"


def test_an_empty_folder_loses_no_other_results(write, tmp_path):
    (empty := tmp_path / "empty").mkdir()
    rows, failures = pmmlfi.query_files([empty, write("m.pmml", stating(1))], "a")
    assert ([row.importance for row in rows], list(failures)) == ([1], [str(empty)])


def test_a_field_of_one_file_is_zero_in_the_others(write):
    files = [
        write("1.pmml", stating(1)),
        write("2.pmml", document(model(inputs={"other": 2}), ["other", "y"])),
    ]
    assert [row.importance for row in pmmlfi.query_files(files, "other").rows] == [0, 2]
    with pytest.raises(pmmlfi.PmmlfiError, match="2 files: there is no field 'othr'"):
        pmmlfi.query_files(files, ["othr"])


def test_relative_paths_follow_the_callers_folder(write, tmp_path, monkeypatch):
    for value in (1, 2):
        for name in "ab":
            write(f"{value}/{name}.pmml", stating(value))
        monkeypatch.chdir(tmp_path / str(value))
        assert [row.importance for row in pmmlfi.query_files(".", ["a"], jobs=2).rows] == [value, value]
