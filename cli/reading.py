"""The commands that only read a file: show, query, lineage and validate."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

import pmmlfi
from pmmlfi.errors import DataError

from . import options
from .output import finish, tell, write_lines, write_table

if TYPE_CHECKING:
    from pmmlfi.document.model import Model


@click.command()
@options.one_model
@options.segment
@options.features
@options.provenance
@options.plot
@options.style
def show(
    path: str,
    choice: str | None,
    segment: str | None,
    features: bool,
    provenance: str | None,
    plot: str | None,
    style: str,
) -> None:
    """Print the importances that a model states, ranked.

    \b
    Example:
      pmmlfi show annotated.pmml --segment /3 --features
    """
    document = pmmlfi.read(path, choice)
    document.require_model()
    model = document.model.segment(segment or "/")
    if provenance:
        _write_provenance(model, provenance, path)
    ranking = model.ranking(features=features)
    if not ranking:
        tell(_how_to_add(model))
    elif plot:
        from pmmlfi.plots.figures import save
        from pmmlfi.plots.rankings import ranking_figure

        save(ranking_figure(ranking, "share"), plot)
    if ranking and (record := model.provenance):
        for line in record.lines():
            tell(line)
    columns = ["name" if features else "field", "importance", "share"]
    if style == "table" and any(row.measured is not None for row in ranking):
        write_table([*columns, "measured", "std", "low", "high"], ranking, style, bar="share")
    elif ranking or style != "table":
        write_table(columns, [row[:3] for row in ranking], style, bar="share")


def _write_provenance(model: Model, file: str, path: str) -> None:
    from .data import check_output
    from .provenance import as_json, write_json

    check_output(file, path)
    if model.provenance is None:
        raise DataError(f"{model.label}: has no record of how its importances were computed.")
    write_json(file, as_json(model.provenance))


def _how_to_add(model: Model) -> str:
    if model.states_importances:
        return f"{model.label}: has no table of feature importances. Leave out --features to see its fields'."
    if stating := [each.path for each in model.walk() if each.states_importances]:
        return (
            f"{model.label}: states no importances itself, but {len(stating)} of its members do. "
            f"See them with `pmmlfi query`, or with --segment {stating[0]}."
        )
    return (
        f"{model.label}: states no importances. Compute them with `pmmlfi annotate MODEL --data rows.csv "
        "-o OUT`, or supply them with `pmmlfi annotate MODEL --from importances.csv -o OUT`."
    )


@click.command()
@options.many_models
@click.option("--field", "fields", multiple=True, metavar="NAME", help="Repeatable.  [default: all]")
@click.option("--as-written", is_flag=True, help="Do not resolve members' derived names to source fields.")
@click.option("--summary", is_flag=True, help="Count, mean, spread and range across members.")
@click.option("--xpath", metavar="EXPR", help="Run XPath 1.0 instead. No namespace prefix is needed.")
@click.option("--var", "bindings", multiple=True, metavar="NAME=VALUE", help="Bind $NAME in the XPath.")
@options.which_model
@options.jobs
@options.style
def query(
    paths: tuple[str, ...],
    fields: tuple[str, ...],
    as_written: bool,
    summary: bool,
    xpath: str | None,
    bindings: tuple[str, ...],
    choice: str | None,
    jobs: int | None,
    style: str,
) -> None:
    """Print importances per member, or run an XPath.

    It takes any number of files and folders.

    \b
    Example:
      pmmlfi query models/ --field Income --summary
      pmmlfi query annotated.pmml --xpath "//MiningField[@name = 'Income']/@importance"
    """
    from pmmlfi.fleet import query_files, xpath_files
    from pmmlfi.lineage.queries import FieldImportance, FieldSummary, summarize

    if xpath is None:
        if bindings:
            raise click.UsageError("--var goes with --xpath.")
        rows, failures = query_files(paths, fields, as_written=as_written, model=choice, jobs=jobs)
        if summary and (rows or not failures):
            write_table(FieldSummary._fields, summarize(rows), style, bar="mean")
        elif rows or not failures:
            write_table(FieldImportance._fields, rows, style, bar="importance")
    else:
        if fields or as_written or summary or choice:
            raise click.UsageError("--xpath does not go with --field, --as-written, --summary or --model.")
        results, failures = xpath_files(paths, xpath, options.pairs(bindings, "--var"), jobs)
        if style == "table":
            write_lines(text for _, text in results)
        else:
            write_table(["file", "result"], results, style)
    finish(failures)


@click.command()
@options.one_model
@options.style
def lineage(path: str, choice: str | None, style: str) -> None:
    """Print the source fields of each derived field.

    \b
    Example:
      pmmlfi lineage model.pmml
    """
    from pmmlfi.lineage.queries import SourceShare, derived_sources

    write_table(SourceShare._fields, derived_sources(pmmlfi.read(path, choice).scope), style)


@click.command()
@options.many_models
@click.option(
    "--xsd", type=options.FILE, metavar="FILE", help="Check the whole document against this schema."
)
@options.jobs
@options.style
def validate(paths: tuple[str, ...], xsd: str | None, jobs: int | None, style: str) -> None:
    """Check MiningSchemas and importance tables against their schemas. Exits with 1 on errors.

    \b
    Example:
      pmmlfi validate annotated.pmml
    """
    from pmmlfi.document.validation import Problem

    problems, failures = pmmlfi.validate_files(paths, xsd, jobs)
    if problems or style != "table":
        write_table(Problem._fields, problems, style)
    elif not failures:
        tell("No problems found.")
    finish(failures, found_errors=any(problem.severity == "error" for problem in problems))
