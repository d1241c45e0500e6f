"""Writes that leave a file whole, and reads that stay within a limit."""

import gzip
import os
import signal
import stat
import subprocess
import sys
import tracemalloc

import pytest
from support import FIXTURES

from pmmlfi import PmmlfiError, files

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals, limits and permissions")
OLD = (FIXTURES / "boosted.pmml").read_bytes()


def annotate_in_place(path, preamble):
    script = (
        f"import os, resource, runpy, signal; {preamble}; runpy.run_module('pmmlfi', run_name='__main__')"
    )
    command = [sys.executable, "-B", "-c", script, "annotate", path, "--from", FIXTURES / "importances.csv"]
    return subprocess.run([*command, "--in-place"], capture_output=True, text=True, check=False)


@posix_only
def test_permissions_and_links_are_kept(write, tmp_path):
    (path := write("file", "old")).chmod(0o640)
    (link := tmp_path / "link").symlink_to(path)
    files.write_atomically(link, [b"new"])
    assert (path.read_text(), stat.S_IMODE(path.stat().st_mode), link.is_symlink()) == ("new", 0o640, True)


@posix_only
def test_a_new_file_gets_the_usual_permissions(write, tmp_path):
    files.write_atomically(tmp_path / "new", [b""])
    assert (tmp_path / "new").stat().st_mode == write("usual", "").stat().st_mode


@posix_only
def test_a_write_protected_file_is_not_replaced(write):
    (path := write("file", "old")).chmod(0o444)
    if os.access(path, os.W_OK):
        pytest.skip("root may write to any file")
    with pytest.raises(PmmlfiError, match="Permission denied"):
        files.write_atomically(path, [b"new"])


@posix_only
@pytest.mark.parametrize(("name", "code"), [("SIGINT", 130), ("SIGTERM", 143), ("SIGKILL", -9)])
def test_a_signal_during_a_write_leaves_the_old_file(name, code, write, tmp_path):
    path = write("m.pmml", OLD)
    handler = "signal.signal(signal.SIGINT, signal.default_int_handler)"  # a background job ignores Ctrl-C
    result = annotate_in_place(path, f"{handler}; os.fsync = lambda _: signal.raise_signal(signal.{name})")
    assert (result.returncode, result.stderr, path.read_bytes()) == (code, "", OLD)
    if code != -signal.SIGKILL:
        assert list(tmp_path.iterdir()) == [path]


@posix_only
def test_running_out_of_space_leaves_the_old_file(write, tmp_path):
    path = write("m.pmml", OLD)
    result = annotate_in_place(path, "resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))")
    assert (result.returncode, result.stderr) == (2, f"Error: {path}: cannot be written: File too large.\n")
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], OLD)


@posix_only
@pytest.mark.parametrize("path", ["/dev/stdout", "/dev/fd/1", "-"])
def test_writing_to_stdout_adds_to_a_log(path, write):
    script = f"from pmmlfi import files; files.write_atomically({path!r}, [b'new'])"
    with (log := write("log", "old ")).open("ab") as stream:
        subprocess.run([sys.executable, "-c", script], stdout=stream, check=True)
    assert log.read_text() == "old new"


def test_a_gzip_bomb_is_refused_without_being_held():
    bomb = gzip.compress(bytes(2**24)) * 1024
    tracemalloc.start()
    with pytest.raises(PmmlfiError, match=r"bomb: holds more than the limit of 0\.5 GiB"):
        files.read_bytes(bomb, "bomb", 2**29)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 2**28 + 2**25


def test_gzipped_content_that_must_be_measured_first_is_read_whole(monkeypatch):
    monkeypatch.setattr(files, "_TRUSTED_BYTES", 100)
    assert files.read_bytes(gzip.compress(OLD), "file", len(OLD)) == (OLD, True)


def test_a_file_past_the_limit_is_refused(write):
    with pytest.raises(PmmlfiError, match="more than the limit"):
        files.read_bytes(write("file", "12345"), "file", 4)


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/zero")
def test_an_endless_stream_is_refused():
    with pytest.raises(PmmlfiError, match="more than the limit"):
        files.read_bytes("/dev/zero", "stream", 2**20)


def test_a_file_opened_as_text_is_refused(write):
    with write("file", b"\xff").open() as text, pytest.raises(PmmlfiError, match="mode 'rb'"):
        files.read_bytes(text, "file", 100)
