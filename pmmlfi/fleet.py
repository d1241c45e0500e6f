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
from pmmlfi.files import STANDARD_STREAM, FilePath, is_folder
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


class _Outcome(NamedTuple, Generic[Row]):
    rows: list[Row]
    failure: str = ""
    notes: Sequence[str] = ()


class _Answer(NamedTuple):
    file: str
    rows: list[queries.FieldImportance]
    is_queryable: dict[str, bool]  # by each name that the file knows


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
        names = {name: flag for answer in answers for name, flag in answer.is_queryable.items()}
        names |= {name: True for answer in answers for name in fields if answer.is_queryable.get(name)}
        queries.check_fields(fields, names, answers[0].file if len(answers) == 1 else f"{len(answers)} files")
    return Fleet([row for answer in answers for row in answer.rows], failures)


def xpath_files(
    paths: Paths, expression: str, variables: Mapping[str, str], jobs: int | None = None
) -> Fleet[tuple[str, str]]:
    """The file and text of each result."""
    return over_files(partial(_xpath, expression, variables), paths, jobs)


def validate_files(paths: Paths, xsd: FilePath | None = None, jobs: int | None = None) -> Fleet[Problem]:
    """`Document.validate` over many files or folders."""
    return over_files(partial(_validate, xsd and Path(xsd).absolute()), paths, jobs)


def over_files(job: Callable[[str], list[Row]], paths: Paths, jobs: int | None = None) -> Fleet[Row]:
    """Run `job` on each file, under whichever joblib backend is active."""
    if jobs == 0:
        raise DataError("`jobs=` cannot be 0. Give -1 for all cores.")
    files = model_files(paths)
    if jobs is None and len(files) > 1 and sum(map(_cost, files)) > _WORTH_WORKERS:
        jobs = -1
    # Importing joblib takes longer than a small fleet does, and a worker has no stdin.
    is_serial = len(files) == 1 or jobs == 1 or (jobs is None and "joblib" not in sys.modules)
    if is_serial or STANDARD_STREAM in files:
        outcomes = [_attempt(job, file) for file in files]
    else:
        from pmmlfi.workers import in_workers

        outcomes = in_workers(partial(_attempt, job), files, jobs, if_killed=_killed)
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
    files = []
    for path in given:
        below = _models_below(path) if is_folder(path) else []
        files += below or [path]
    return files


def _models_below(folder: str) -> list[str]:
    found: list[Path] = []
    for parent, folders, names in os.walk(folder, onerror=lambda error: found.append(Path(error.filename))):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found.extend(Path(parent, n) for n in names if n.lower().endswith(_SUFFIXES) and n[0] != ".")
    return list(map(str, sorted(found)))


def _cost(file: str) -> int:
    try:
        return _COST_OF_A_FILE + Path(file).stat().st_size * (15 if file.endswith(".gz") else 1)
    except OSError:
        return 0


def _attempt(job: Callable[[str], list[Row]], file: str) -> _Outcome[Row]:
    if is_folder(file):
        return _Outcome([], f"{file}: holds no readable file that ends in {', '.join(_SUFFIXES)}.")
    with collected_notes() as notes:
        try:
            return _Outcome(job(file), notes=notes)
        except PmmlfiError as error:
            return _Outcome([], str(error))
        except MemoryError:
            return _Outcome([], f"{file}: out of memory.")


def _killed(file: str) -> _Outcome[Any]:
    return _Outcome([], f"{file}: the process that worked on it was killed, perhaps for want of memory.")


def _query(fields: Sequence[str], as_written: bool, model: ModelChoice, file: str) -> list[_Answer]:
    scope = read(file, model).scope
    rows = queries.field_importances(scope, fields, as_written=as_written)
    if not rows:
        note(f"{file}: states no importances.")
    return [_Answer(file, rows, queries.queryable_names(scope, as_written=as_written) if fields else {})]


def _xpath(expression: str, variables: Mapping[str, Any], file: str) -> list[tuple[str, str]]:
    from pmmlfi.document.xpath import as_lines

    return [(file, line) for line in as_lines(read(file).xpath(expression, **variables))]


def _validate(xsd: FilePath | None, file: str) -> list[Problem]:
    return read(file).validate(xsd)
