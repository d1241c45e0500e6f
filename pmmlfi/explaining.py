"""The public functions that explain predictions."""

from collections.abc import Callable, Sequence

from pmmlfi.errors import DataError
from pmmlfi.files import FilePath
from pmmlfi.frames import giving_a_frame
from pmmlfi.importance.contributions.explainer import ExplainerSettings
from pmmlfi.importance.contributions.explanation import Explanation
from pmmlfi.importance.contributions.tables import explain_table
from pmmlfi.importance.groups import GroupChoice
from pmmlfi.importance.quantity import Label, Scale
from pmmlfi.methods.settings import FLAG, GROUPS, SEED, TEXT
from pmmlfi.studies import ModelLike, study_of
from pmmlfi.tables.source import Data


def explain(
    model: ModelLike,
    data: Data,
    *,
    background: Data | None = None,
    class_: Label | None = None,
    scale: Scale | None = None,
    output: str | None = None,
    features: bool = False,
    groups: GroupChoice = None,
    id: str | None = None,
    row: int | None = None,
    segment: str = "/",
    target: str | None = None,
    weights: str | None = None,
    names: FilePath | Sequence[str] | None = None,
    samples: int | None = None,
    seed: int = 0,
    jobs: int | None = None,
    progress: Callable[[float], None] | None = None,
) -> Explanation:
    """Each field's contribution to each row's prediction.

    Args:
        model: A path, a Document or a Scorer.
        data: The rows: a path, a pandas, Polars or Arrow table, or a DataSource.
        background: The rows whose mean the contributions are measured from. By default, the data.
        class_: The class to explain. By default the positive one of two, or each of more.
        scale: `"margin"` or `"probability"`. By default the margin, if the model is a sum there.
        output: An output field to explain in place of the model's prediction.
        features: Explain categories, terms and derived fields, instead of fields.
        groups: Fields to sum, by the name of their group; or `"auto"` for related ones.
        id: A column of the data to copy to the front of each table.
        row: Explain only the row with this number, counted from 1.
        segment: The path of a member, such as `/1/3`.
        target: Which of a model's several targets to explain.
        weights: A column of the background that weighs its rows.
        names: The columns that the fields `x1`, `x2`, … stand for.
        samples: The samples for each row, where contributions are not exact.
        seed: For those samples.
        jobs: The number of threads. It never changes a result.
        progress: A function that is called with the fraction done.
    """
    for name, value, kind in (
        ("features", features, FLAG),
        ("groups", {} if groups is None else groups, GROUPS),
        ("id", "" if id is None else id, TEXT),
        ("seed", seed, SEED),
    ):
        if not kind.accepts(value):
            raise DataError(f"`{name}=` must be {kind.description}, not {value!r}.")
    study = study_of(model, data, segment, target, weights, output, names, jobs, progress, columns=[id])
    settings = ExplainerSettings(features, background, samples, seed, class_, scale, groups)
    return explain_table(study, settings, id, row)


contributions = giving_a_frame(
    explain, "contributions", "a column for each field, then `base`. `attrs` says what it holds."
)
