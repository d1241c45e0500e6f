"""The built package, away from the checkout."""

import os
import shutil
import subprocess
import sys
import tarfile
import zipfile

import pytest
from support import FIXTURES, ROOT, run

import pmmlfi

SOURCES = ["pmmlfi", "cli", "schemas"]


def python(folder, *args, **environment):
    command = [sys.executable, *map(str, args)]
    done = subprocess.run(
        command, cwd=folder, env=os.environ | environment, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def build(kind, folder):
    python(folder, "-c", f"from setuptools import build_meta; build_meta.build_{kind}('dist')")
    (built,) = (folder / "dist").iterdir()
    return built


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """A wheel built from the sdist, unpacked."""
    pytest.importorskip("setuptools", minversion="77")
    source, unpacked, site = (tmp_path_factory.mktemp(name) for name in ("source", "sdist", "site"))
    for name in SOURCES:
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    with tarfile.open(build("sdist", source)) as sdist:
        sdist.extractall(unpacked, filter="data")
    with zipfile.ZipFile(build("wheel", next(unpacked.iterdir()))) as wheel:
        wheel.extractall(site)
    return site


def test_the_wheel_claims_one_name_and_holds_every_source_file(installed):
    assert {path.name for path in installed.iterdir()} == {"pmmlfi", f"pmmlfi-{pmmlfi.__version__}.dist-info"}
    for name in SOURCES:
        home = installed if name == "pmmlfi" else installed / "pmmlfi"
        sources = [path for path in (ROOT / name).rglob("*.*") if "__pycache__" not in path.parts]
        assert [path for path in sources if not (home / path.relative_to(ROOT)).exists()] == []


def test_the_main_job_runs_from_the_wheel(installed, tmp_path):
    def from_wheel(*args):
        return python(tmp_path, *args, PYTHONPATH=str(installed), PYTHONDONTWRITEBYTECODE="1")

    assert from_wheel("-c", "import pmmlfi.cli as cli; print(cli.__file__)").startswith(str(installed))
    table = FIXTURES / "importances.csv"
    from_wheel("-m", "pmmlfi", "annotate", FIXTURES / "boosted.pmml", "--from", table, "-o", "out.pmml")
    assert from_wheel("-m", "pmmlfi", "show", "out.pmml").splitlines()[1].startswith("income")
    assert from_wheel("-m", "pmmlfi", "validate", "out.pmml") == ""


def test_the_kernels_run_where_no_cache_can_be_written(installed, tmp_path):
    """Root can write anywhere, so a file stands where each cache folder would go."""
    site = shutil.copytree(installed, tmp_path / "site")
    for blocker in [*(each.parent / "__pycache__" for each in site.rglob("__init__.py")), tmp_path / "home"]:
        blocker.touch()
    home = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(tmp_path / "home" / "below"))
    command = ["-m", "pmmlfi", "rank", FIXTURES / "boosted.pmml", "--data", FIXTURES / "loans.csv"]
    assert python(tmp_path, *command, PYTHONPATH=str(site), **home) == run(*command[2:]).stdout
    python(tmp_path, "-c", "import pmmlfi.networks.relu_stack", PYTHONPATH=str(site), **home)
    assert not list(tmp_path.rglob("*.nbi"))


def test_the_version():
    assert run("--version").stdout == f"pmmlfi, version {pmmlfi.__version__}\n"


def test_every_help_has_an_example():
    listing = run("--help").stdout.partition("Commands:")[2]
    commands = [line.split()[0] for line in listing.strip().splitlines()]
    assert "query" in commands
    assert [name for name in commands if f"  pmmlfi {name} " not in run(name, "--help").stdout] == []


def test_shell_completion(monkeypatch):
    for name, value in {
        "_PMMLFI_COMPLETE": "bash_complete",
        "COMP_WORDS": "pmmlfi qu",
        "COMP_CWORD": "1",
    }.items():
        monkeypatch.setenv(name, value)
    assert run().stdout == "plain,query\n"
