"""The explain command."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import chain
from typing import TYPE_CHECKING, Any

import click

import pmmlfi
from pmmlfi.tables.source import DataSource
from pmmlfi.tables.spelling import spelled

from . import options
from .data import check_output, data_options, id_option, second_table
from .output import counted, progress_bar, tell, write_frames

if TYPE_CHECKING:
    import pandas as pd

    from pmmlfi.importance.contributions.adverse import Direction
    from pmmlfi.importance.contributions.explanation import Explanation

# What is explained. The command gets `class_`, `scale` and `output`.
quantity_options = options.together(
    click.option("--class", "class_", metavar="NAME", help="The class.  [default: the positive one, or all]"),
    click.option(
        "--scale",
        type=click.Choice(["margin", "probability"], case_sensitive=False),
        help="[default: the margin, if the model is a sum there]",
    ),
    options.output_field,
)


@click.command()
@options.one_model
@data_options(required=True)
@click.option(
    "--background", type=options.FILE, metavar="TABLE", help="The rows to compare with.  [default: the data]"
)
@click.option("--top", type=click.IntRange(1), metavar="K", help="List each row's K main reasons, in words.")
@click.option("--adverse", is_flag=True, help="Only reasons that push towards the class, or lower a score.")
@click.option(
    "--adverse-when",
    type=click.Choice(["higher", "lower"], case_sensitive=False),
    help="Which way is adverse, where it is not that one.",
)
@quantity_options
@options.features
@click.option(
    "--group",
    "groups",
    multiple=True,
    metavar="NAME=A,B",
    callback=options.parse_groups,
    help="Sum these fields' contributions. Repeatable. `auto` groups related fields.",
)
@id_option
@click.option("--row", type=click.IntRange(1), metavar="N", help="Explain only this row.")
@options.segment
@click.option("--target", metavar="NAME", help="Which of a model's several targets to explain.")
@click.option("--weights", metavar="COLUMN", help="A column that weighs the background's rows.")
@click.option("--samples", type=click.IntRange(4), metavar="N", help="For each row, where it is not exact.")
@click.option("--standard-errors", is_flag=True, help="Print those of sampled contributions instead.")
@options.seed
@options.jobs
@options.plot
@click.option("-o", "file", type=options.FILE, metavar="FILE", help="Write a .csv, .parquet or .json file.")
@options.style
def explain(
    path: str,
    choice: str | None,
    data: DataSource,
    background: str | None,
    top: int | None,
    adverse: bool,
    adverse_when: Direction | None,
    standard_errors: bool,
    id_column: str | None,
    row: int | None,
    plot: str | None,
    file: str | None,
    style: str,
    **given: Any,
) -> None:
    """Print how much each field adds to each row's prediction.

    With --background, rows are read and written in batches, so a table can be larger than memory.

    \b
    Example:
      pmmlfi explain model.pmml --data rows.csv --top 3
      pmmlfi explain model.pmml --data declined.csv --background accepted.csv --top 4 --adverse --id case
      pmmlfi explain model.pmml --data rows.csv --row 7 --plot waterfall.png
    """
    from pmmlfi.importance.contributions.adverse import check_adverse, has_rival_margins
    from pmmlfi.importance.contributions.explainer import ExplainerSettings
    from pmmlfi.importance.contributions.tables import explain_in_pieces, explain_table
    from pmmlfi.studies import study_of
    from pmmlfi.tables.writing import format_of

    if adverse and not top:
        raise click.UsageError("--adverse goes with --top.")
    check_adverse(adverse, adverse_when, has_background=background is not None)
    if top and standard_errors:
        raise click.UsageError("Give either --top or --standard-errors.")
    if (output := given["output"]) and output.lower().endswith((".csv", ".parquet", ".json")):
        raise click.UsageError(f"--output names an output field. To write a file, give -o {output}.")
    is_parquet = file is not None and format_of(file) == "parquet"
    for written in (file, plot):
        check_output(written, path, data, background)
    how = {name: given.pop(name) for name in ("target", "weights", "output", "jobs")}
    segment = given.pop("segment") or "/"
    settings = ExplainerSettings(background=second_table(background), **given)

    with progress_bar("Explaining") as progress:
        document = pmmlfi.read(path, choice)
        study = study_of(document, data, segment, columns=[id_column], progress=progress, **how)
        if adverse and settings.scale is None and has_rival_margins(study.prediction):
            settings = settings._replace(scale="probability")
        if plot or row:
            pieces = iter([explain_table(study, settings, id_column, row)])
        else:
            pieces = explain_in_pieces(study, settings, id_column)
        first = next(pieces)
    introduction = first.describe(errors=False)
    if adverse:
        way = "raises" if first.adverse_sign(adverse_when) > 0 else "lowers"
        introduction += f" A reason is adverse if it {way} {first.quantity()}."
    if plot:
        first.plot(plot)
    tell(introduction)

    def table_of(piece: Explanation) -> pd.DataFrame:
        if not top:
            return piece.frame(standard_errors=standard_errors)
        reasons = piece.top(top, adverse=adverse, adverse_when=adverse_when)
        if is_parquet:  # its columns have one type
            reasons["value"] = reasons["value"].map(spelled, na_action="ignore").astype("str")
        return reasons

    frames = map(table_of, _with_errors_told(chain([first], pieces)))
    with closing(counted(frames, "Explaining", file)) as counted_frames:
        write_frames(counted_frames, style, file)


def _with_errors_told(pieces: Iterable[Explanation]) -> Iterator[Explanation]:
    """After the last, say how large the standard errors were."""
    total, count, largest = 0.0, 0, 0.0
    for piece in pieces:
        if (errors := piece.contributions.errors) is not None:
            total, count = total + errors.sum(), count + errors.size
            largest = max(largest, errors.max(initial=0))
        yield piece
    if count:
        tell(f"The standard error is {total / count:.2g} on average and {largest:.2g} at most.")
