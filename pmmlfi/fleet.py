"""One job over many files or folders: in order, on all cores, and past the files that are broken."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

from pmmlfi.api import read
from pmmlfi.errors import DataError, PmmlfiError, collected_notes, note
from pmmlfi.files import FilePath
from pmmlfi.lineage import queries

if TYPE_CHECKING:
    from pmmlfi.document.validation import Problem

Row = TypeVar("Row")
Paths = FilePath | Iterable[FilePath]
ModelChoice = int | str | None

_SUFFIXES = (".pmml", ".pmml.gz", ".xml", ".xml.gz")
# Starting workers costs about as much as reading this many bytes; opening a file, as much as a few.
_WORTH_WORKERS = 60_000_000
_COST_OF_A_FILE = 100_000


class Fleet(NamedTuple, Generic[Row]):
    """The rows of all files that could be read, in order, and the error of each that could not."""

    rows: list[Row]
    failures: dict[str, str]


def query_files(
    paths: Paths,
    fields: Sequence[str] | str = (),
    *,
    as_written: bool = False,
    model: ModelChoice = None,
    jobs: int | None = None,
) -> Fleet[queries.FieldImportance]:
    """`Document.query` over many files. A field must be in one of them at least; in the others it is 0."""
    fields = [fields] if isinstance(fields, str) else list(fields)
    answers, failures = over_files(partial(_query, fields, as_written, model), paths, jobs)
    if answers:
        names = {name: is_queryable for _, _, each in answers for name, is_queryable in each.items()}
        names |= {name: True for _, _, each in answers for name in fields if each.get(name)}
        queries.check_fields(fields, names, answers[0][0] if len(answers) == 1 else f"{len(answers)} files")
    return Fleet([row for _, rows, _ in answers for row in rows], failures)


def xpath_files(
    paths: Paths, expression: str, variables: Mapping[str, str], jobs: int | None = None
) -> Fleet[tuple[str, str]]:
    """The file and text of each result."""
    return over_files(partial(_xpath, expression, variables), paths, jobs)


def validate_files(paths: Paths, xsd: FilePath | None = None, jobs: int | None = None) -> Fleet[Problem]:
    return over_files(partial(_validate, xsd and Path(xsd).absolute()), paths, jobs)


def over_files(job: Callable[[str], list[Row]], paths: Paths, jobs: int | None = None) -> Fleet[Row]:
    """Run `job` on each file, under whichever joblib backend is active."""
    if jobs == 0:
        raise DataError("The number of jobs cannot be 0. Give -1 for all cores.")
    files = model_files(paths)
    if jobs is None and len(files) > 1 and sum(map(_cost, files)) > _WORTH_WORKERS:
        jobs = -1
    if len(files) == 1 or jobs == 1 or (jobs is None and "joblib" not in sys.modules):
        outcomes = [_attempt(job, file) for file in files]  # importing joblib would take longer
    else:
        import joblib

        in_worker = joblib.delayed(partial(_attempt_in, Path.cwd(), job))
        outcomes = joblib.Parallel(n_jobs=jobs)(in_worker(file) for file in files)
    fleet: Fleet[Row] = Fleet([], {})
    for file, (rows, failure, notes) in zip(files, outcomes, strict=True):
        fleet.rows.extend(rows)
        if failure:
            fleet.failures[file] = failure
        for message in notes:
            note(message)
    return fleet


def model_files(paths: Paths) -> list[str]:
    """The files as given, with each folder replaced by the models in and below it, sorted.

    A folder that has none, or cannot be listed, stays in the list, so that it is reported as a failure.
    """
    given = map(str, [paths] if isinstance(paths, str | os.PathLike) else paths)
    return [file for path in given for file in (_is_folder(path) and _models_below(path)) or [path]]


def _models_below(folder: str) -> list[str]:
    found: list[Path] = []
    for parent, folders, names in os.walk(folder, onerror=lambda error: found.append(Path(error.filename))):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found.extend(Path(parent, n) for n in names if n.lower().endswith(_SUFFIXES) and n[0] != ".")
    return list(map(str, sorted(found)))


def _is_folder(path: str) -> bool:
    return os.path.isdir(path)  # noqa: PTH112, as Path.is_dir raises on a path that cannot be reached


def _cost(file: str) -> int:
    try:
        return _COST_OF_A_FILE + Path(file).stat().st_size * (15 if file.endswith(".gz") else 1)
    except OSError:
        return 0


def _attempt(job: Callable[[str], list[Row]], file: str) -> tuple[list[Row], str, list[str]]:
    if _is_folder(file):
        return [], f"{file}: holds no readable file that ends in {', '.join(_SUFFIXES)}.", []
    with collected_notes() as notes:
        try:
            return job(file), "", notes
        except PmmlfiError as error:
            return [], str(error), []
        except MemoryError:
            return [], f"{file}: out of memory.", []


def _attempt_in(folder: Path, job: Callable[[str], list[Row]], file: str) -> tuple[list[Row], str, list[str]]:
    # A worker outlives a call, and may have started in another folder than the paths are relative to.
    if folder.is_dir():
        os.chdir(folder)
    return _attempt(job, file)


def _query(
    fields: Sequence[str], as_written: bool, model: ModelChoice, file: str
) -> list[tuple[str, list[queries.FieldImportance], dict[str, bool]]]:
    scope = read(file, model).scope
    rows = queries.field_importances(scope, fields, as_written=as_written)
    if not rows:
        note(f"{file}: states no importances.")
    return [(file, rows, queries.queryable_names(scope, as_written=as_written) if fields else {})]


def _xpath(expression: str, variables: Mapping[str, Any], file: str) -> list[tuple[str, str]]:
    from pmmlfi.document.xpath import as_lines

    return [(file, line) for line in as_lines(read(file).xpath(expression, **variables))]


def _validate(xsd: FilePath | None, file: str) -> list[Problem]:
    return read(file).validate(xsd)
