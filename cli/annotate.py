"""The annotate command."""

from typing import Any

import click

import pmmlfi
from pmmlfi.errors import counted, recorded_notes
from pmmlfi.files import STANDARD_STREAM
from pmmlfi.tables.source import DataSource

from . import options
from .data import check_output, data_options, second_table
from .output import progress_bar, tell
from .provenance import as_json, write_json


@click.command()
@options.one_model
@click.option("-o", "file", type=options.FILE, metavar="OUT", help="Where to write. OUT.gz is gzipped.")
@click.option("--in-place", is_flag=True, help="Replace MODEL.")
@click.option(
    "--from", "table", type=options.FILE, metavar="TABLE", help="Importances: CSV, JSON, .xlsx, .npy."
)
@click.option("--column", metavar="NAME", help="--from: the column of the values, where several could be.")
@click.option("--abs", "absolute", is_flag=True, help="--from: take each value's size, as coefficients need.")
@click.option("--normalize", is_flag=True, help="--from: scale the values to sum to 1.")
@data_options(keep=("names", "encoding", "sheet"))
@options.method
@options.segment
@click.option("--members", is_flag=True, help="Compute and write each member's importances too.")
@options.features
@options.measuring
@options.network
@options.provenance
def annotate(
    path: str,
    choice: str | None,
    file: str | None,
    output: str | None,
    in_place: bool,
    table: str | None,
    column: str | None,
    absolute: bool,
    normalize: bool,
    data: DataSource | None,
    method: str | None,
    segment: str | None,
    members: bool,
    names: str | None,
    encoding: str | None,
    sheet: str | None,
    background: str | None,
    provenance: str | None,
    **given: Any,
) -> None:
    """Write importances into a model.

    They are computed from --data, or supplied with --from. No byte outside the model's MiningSchema changes.

    \b
    Example:
      pmmlfi annotate model.pmml --data rows.csv -o annotated.pmml
      pmmlfi annotate model.pmml --from importances.csv --in-place
    """
    file, output = options.file_and_field(file, output, in_place=in_place)
    if in_place == (file is not None):
        raise click.UsageError("Give either -o OUT or --in-place.")
    if (table is None) == (data is None and method is None) or (table and (members or given["network"])):
        raise click.UsageError(
            "Either supply importances with --from, or compute them with --data or --method."
        )
    if table is None and (column or absolute):
        raise click.UsageError("--column and --abs go with --from.")
    if table is not None and provenance:
        raise click.UsageError("--provenance goes with --data or --method: supplied values have none.")
    inputs = (table, data, names, background, given["network"])
    check_output(file or path, *inputs)
    check_output(provenance, path, file, *inputs)
    document = pmmlfi.read(path, choice)
    if table is not None:
        segments = document.annotate_from(
            table,
            segment,
            names=names,
            column=column,
            abs=absolute,
            normalize=normalize,
            encoding=encoding,
            sheet=sheet,
        )
    else:
        notes: list[str] = []
        with progress_bar("Measuring") as progress, recorded_notes(notes):
            segments = document.annotate_computed(
                data,
                method,
                segment or "/",
                members=members,
                output=output,
                background=second_table(background),
                progress=progress,
                **given,
            )
        if record := document.model.segment(segments[0]).provenance:
            for line in record.lines():
                tell(line)
            if provenance:
                write_json(provenance, as_json(record, notes))
    document.write(file or path)
    written = "stdout" if (file or path) == STANDARD_STREAM else file or path
    tell(f"Wrote {written}, with importances in {counted(len(segments), 'model')}.")
