"""The rank command."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

import pmmlfi
from pmmlfi.tables.source import DataSource

from . import options
from .data import check_output, data_options, second_table
from .output import progress_bar, tell, write_table
from .provenance import as_json, write_json

if TYPE_CHECKING:
    from pmmlfi.importance.ranking import Ranking
    from pmmlfi.importance.side_by_side import SideBySide


@click.command()
@click.argument("path", metavar="[MODEL]", type=options.FILE, required=False)
@options.which_model
@data_options()
@options.method_option(multiple=True)
@options.segment
@options.features
@options.target
@options.weights
@options.output_field
@options.metric_option(multiple=True)
@options.settings
@click.option("--by", metavar="COLUMN", help="Rank each slice of the rows, and mark the shares that differ.")
@click.option(
    "--retain",
    type=click.FloatRange(0, 1, min_open=True),
    metavar="SHARE",
    help="Print only the fewest fields that carry this share, such as 0.95.",
)
@options.network
@click.option(
    "-o",
    "file",
    type=options.FILE,
    metavar="MODEL",
    help="With no MODEL: save the trained network as annotated PMML.",
)
@options.provenance
@options.plot
@options.style
def rank(
    path: str | None,
    choice: str | None,
    data: DataSource | None,
    method: tuple[str, ...],
    metric: tuple[str, ...],
    by: str | None,
    retain: float | None,
    segment: str | None,
    background: str | None,
    file: str | None,
    provenance: str | None,
    plot: str | None,
    style: str,
    **given: Any,
) -> None:
    """Compute importances and print them.

    With no MODEL, it ranks a table's columns by a network trained on it.

    \b
    Example:
      pmmlfi rank model.pmml --data rows.csv --plot ranking.png
      pmmlfi rank model.pmml --method splits --features
      pmmlfi rank model.pmml --data rows.csv --method stated --method permutation
      pmmlfi rank --data rows.csv --target y -o network.pmml
    """
    check_output(file, data, background)
    check_output(provenance, path, data, background, file)
    is_several = bool(by) or len(method) > 1 or len(metric) > 1
    if is_several and (retain or file):
        raise click.UsageError("--retain and -o take one ranking: one --method and --metric, and no --by.")
    is_table_alone = path is None and given["network"] is None
    if file and not is_table_alone:
        raise click.UsageError(
            "-o saves the network that is trained on a table. To write to a MODEL, use annotate."
        )
    document = None if path is None else pmmlfi.read(path, choice)
    if is_table_alone and data is not None and (file or is_several):
        from pmmlfi.exporting import from_table

        with progress_bar("Training") as progress:
            document = from_table(
                data, given["target"], weights=given["weights"], seed=given["seed"], progress=progress
            )
    given |= {"segment": segment or "/", "background": second_table(background)}
    with progress_bar("Ranking") as progress:
        if is_several:
            result = pmmlfi.compare(document, data, method, metrics=metric, by=by, progress=progress, **given)
        else:
            given |= {"method": next(iter(method), None), "metric": next(iter(metric), None)}
            ranking = pmmlfi.measure(document, data, retain=retain, progress=progress, **given)
    if file and document:
        document.annotate(ranking)
        document.write(file)
        tell(f"Wrote {file}, with importances.")
    if is_several:
        _print_several(result, provenance, plot, style)
    else:
        _print_one(ranking, provenance, plot, style)


def _print_one(ranking: Ranking, provenance: str | None, plot: str | None, style: str) -> None:
    for line in ranking.summary():
        tell(line)
    if provenance:
        kept = {"retention": ranking.retention._asdict()} if ranking.retention else {}
        write_json(provenance, as_json(ranking.provenance, ranking.notes) | kept)
    if plot:
        ranking.plot(plot)
    rows = ranking.rows()[: len(ranking.retention.kept) if ranking.retention else None]
    write_table(ranking.columns, rows, style, bar="share")


def _print_several(result: SideBySide, provenance: str | None, plot: str | None, style: str) -> None:
    for line in result.summary():
        tell(line)
    if provenance:
        records = [
            dict(zip(result.keys, key, strict=True)) | as_json(ranking.provenance, ranking.notes)
            for key, ranking in result.rankings.items()
        ]
        write_json(provenance, records)
    if plot:
        result.plot(plot)
    frame = result.frame()
    write_table(list(frame.columns), list(frame.itertuples(index=False)), style, bar="share")
