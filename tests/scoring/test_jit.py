"""The cache of compiled kernels. Loading a module again stands for a later run."""

import importlib.util
import sys

import numba
import pytest

from pmmlfi.scoring.jit import cache_folder


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Gives the result of a kernel that calls another file's, and whether it came from the cache."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr("sys.dont_write_bytecode", True)

    def load(name, expression, **names):
        path = tmp_path / f"{name}.py"
        path.write_text(f"from pmmlfi.scoring.jit import kernel\n@kernel\ndef {name}(x): return {expression}")
        spec = importlib.util.spec_from_file_location(name, path)
        module = importlib.util.module_from_spec(spec)
        vars(module).update(names)
        monkeypatch.setitem(sys.modules, name, module)
        spec.loader.exec_module(module)
        return getattr(module, name)

    def run(inner="x + STEP", step=1):
        outer = load("outer", "2 * inner(x)", inner=load("inner", inner, STEP=step))
        return outer(10), bool(outer.stats.cache_hits)

    return run


def test_a_kernel_is_compiled_once_and_kept_apart_from_the_source(run, tmp_path):
    assert [run(), run()] == [(22, False), (22, True)]
    assert len(list(cache_folder().iterdir())) == 2
    assert {path.name for path in tmp_path.iterdir()} == {"cache", "inner.py", "outer.py"}


def test_a_change_to_a_called_kernel_or_its_constant_compiles_again(run):
    assert [run(), run("x - STEP"), run(step=2), run()] == [(22, False), (18, False), (24, False), (22, True)]


def test_a_damaged_cache_is_repaired(run):
    run()
    for path in cache_folder().iterdir():
        content = bytearray(path.read_bytes())
        content[len(content) // 2] ^= 1
        path.write_bytes(content)
    assert [run(), run()] == [(22, False), (22, True)]


def test_a_cache_that_cannot_be_written_costs_only_time(run, tmp_path):
    (tmp_path / "cache").write_text("a file, where a folder belongs")
    assert [run(), run()] == [(22, False), (22, False)]
