"""The document that users hold: read it, annotate it, query it, write it."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from pmmlfi.document.description import describe
from pmmlfi.document.pmml import PmmlFile, Source
from pmmlfi.errors import DataError, listing
from pmmlfi.files import FilePath
from pmmlfi.lineage import queries
from pmmlfi.lineage.scope import Scope

if TYPE_CHECKING:
    import pandas as pd
    from numpy.typing import ArrayLike

    from pmmlfi.document.model import Model
    from pmmlfi.document.stated import Annotation
    from pmmlfi.document.validation import Problem
    from pmmlfi.document.xpath import XPathResult
    from pmmlfi.importance.groups import GroupChoice
    from pmmlfi.importance.losses.names import MetricChoice
    from pmmlfi.importance.ranking import Ranking
    from pmmlfi.importance.study import TargetChoice
    from pmmlfi.supplied.importance import SuppliedTable
    from pmmlfi.supplied.reading import Importances, Names
    from pmmlfi.tables.source import Data


class Document(PmmlFile):
    """A PMML document in memory, as `pmmlfi.read` gives it. Nothing changes on disk until `write`.

    Attributes:
        model: The top-level model that its methods work on.
        models: All of its top-level models. Most files have one.
    """

    def __init__(self, source: Source, model: int | str | None = None) -> None:
        super().__init__(source, model)
        self.scope = Scope(self.model)
        self.scope.check_acyclic()

    def __repr__(self) -> str:
        return describe(self).text()

    def _repr_html_(self) -> str:
        return describe(self).html()

    def annotate(
        self,
        importances: Ranking | Importances,
        segment: str | None = None,
        *,
        names: Names | None = None,
        column: str | None = None,
        abs: bool = False,
        normalize: bool = False,
    ) -> None:
        """Replace the importances that a model states.

        Args:
            importances: A Ranking, which is written as shares with its provenance; or a mapping, a Series,
                a DataFrame or an array, whose values are written as they are.
            segment: The path of the member to annotate, such as `/1/3`. By default it is the top model, the
                one that a Ranking was measured on, or those in a DataFrame's `segment` column.
            names: The features that an array's values belong to, in order.
            column: The column of a DataFrame that holds the values, where several could.
            abs: Take the size of each value, as coefficients need.
            normalize: Scale the values to sum to 1.
        """
        from pmmlfi.importance.ranking import Ranking
        from pmmlfi.supplied.reading import from_python

        if not isinstance(importances, Ranking):
            self._write_supplied(from_python(importances, names, column), segment, abs, normalize)
        elif names is not None or column is not None or abs:
            raise DataError("A Ranking is written as it is. Leave out `names=`, `column=` and `abs=`.")
        elif self.model.segment(segment or "/").path not in ("/", importances.segment):
            raise DataError(f"The Ranking was measured on segment {importances.segment}, not on {segment}.")
        else:
            self._write_rankings([importances])

    def annotate_from(
        self,
        table: FilePath,
        segment: str | None = None,
        *,
        names: FilePath | Iterable[str] | None = None,
        column: str | None = None,
        abs: bool = False,
        normalize: bool = False,
        encoding: str | None = None,
        sheet: str | None = None,
    ) -> list[str]:
        """As `annotate`, from a file. Returns the paths of the segments that were written.

        Args:
            table: A file of names and values: CSV, JSON, .xlsx, Parquet or .npy.
            segment: The member to annotate. Where the table has a `segment` column, this picks its rows.
            names: A file or a list that names a bare array's values, in order.
            column: The column that holds the values, where several could.
            abs: Take the size of each value, as coefficients need.
            normalize: Scale the values to sum to 1.
            encoding: Of text that is not UTF-8, UTF-16 or Windows-1252.
            sheet: Of a workbook in which several sheets would fit.
        """
        from pmmlfi.supplied.reading import from_file
        from pmmlfi.tables.source import DataSource

        if not isinstance(table, str | os.PathLike):
            raise DataError(f"annotate_from takes a file's path, not {type(table).__name__}. Call annotate.")
        given = DataSource(names, encoding) if isinstance(names, str | os.PathLike) else names
        supplied = from_file(DataSource(table, encoding, sheet), given, column)
        return self._write_supplied(supplied, segment, abs, normalize)

    def annotate_estimator(
        self,
        estimator: Any,
        data: Data | ArrayLike | None = None,
        members: bool = False,
        *,
        names: Iterable[str] | None = None,
        attribute: str | None = None,
        normalize: bool = False,
    ) -> list[str]:
        """Write the importances of the fitted estimator that this file is an export of.

        Trees give their impurity, boosters their total gain, and linear models their coefficients times
        their columns' standard deviations. Returns the paths of the segments that were written.

        Args:
            estimator: scikit-learn's, or a pipeline or search; or an XGBoost, LightGBM or CatBoost model.
            data: Rows that the estimator and the file must predict alike. A linear model needs them unless
                all its columns are standardised.
            members: Also write each member's importances, at its segment.
            names: The columns, in order, of an estimator that was fitted to an array.
            attribute: Take the sizes of this attribute's values instead, such as `"feature_importances_"`.
            normalize: Scale each model's values to sum to 1.
        """
        from pmmlfi.estimators.annotating import EstimatorAnnotator
        from pmmlfi.estimators.rows import estimator_input

        self.require_model()
        given = estimator_input(estimator, self.scope, data, names)
        if data is not None:
            from pmmlfi.estimators.agreement import check_agreement
            from pmmlfi.scoring.scorer import Scorer

            check_agreement(estimator, given, Scorer(self))
        annotator = EstimatorAnnotator(members, attribute, normalize)
        return self._replace(annotator.annotations(estimator, given, self.scope))

    def annotate_computed(
        self,
        data: Data | None = None,
        method: str | None = None,
        segment: str = "/",
        *,
        members: bool = False,
        features: bool = False,
        target: TargetChoice = None,
        weights: str | None = None,
        output: str | None = None,
        metric: MetricChoice | None = None,
        repeats: int | None = None,
        groups: GroupChoice = None,
        criterion: str | None = None,
        reg_lambda: float | None = None,
        average: bool = False,
        background: Data | None = None,
        samples: int | None = None,
        network: object = None,
        names: FilePath | Sequence[str] | None = None,
        seed: int = 0,
        jobs: int | None = None,
        progress: Callable[[float], None] | None = None,
    ) -> list[str]:
        """Measure as `pmmlfi.measure` does and write the shares; with `members`, each member's too.

        Returns the paths of the segments that were written.
        """
        from pmmlfi.importance.pace import Pace
        from pmmlfi.importance.study import Study, named_rows
        from pmmlfi.methods.registry import choose_method

        if members and (network or groups):
            raise DataError("A network or groups describe one model, so they do not go with `members=True`.")
        rows, pace = named_rows(data, names), Pace(jobs, progress)
        study = Study(self.scope, rows, target, weights, output, network, pace).member(segment)
        chosen = choose_method(
            method,
            study,
            features=features,
            metric=metric,
            repeats=repeats,
            groups=groups,
            criterion=criterion,
            reg_lambda=reg_lambda,
            average=average,
            background=background,
            samples=samples,
            seed=seed,
        )
        rankings = chosen.rank_members(study) if members else [chosen.rank(study)]
        self._write_rankings(rankings)
        return [each.segment for each in rankings]

    def _write_rankings(self, rankings: Sequence[Ranking]) -> None:
        """The first is of the whole model, and any others are of its members."""
        annotations = {self.model.segment(each.segment): each.annotation() for each in rankings}
        for (model, annotation), ranking in zip(annotations.items(), rankings, strict=True):
            if unknown := [name for name in annotation.fields if name not in model.mining_fields]:
                raise DataError(
                    f"{model.label}: has no {listing(unknown, 4)}, which {ranking.label} was ranked on."
                )
        rankings[0].check_is_more_than_noise()
        self.replace_importances(annotations)

    def _write_supplied(
        self, supplied: SuppliedTable, segment: str | None, abs: bool, normalize: bool
    ) -> list[str]:
        from pmmlfi.supplied.annotating import annotations_for

        self.require_model()
        return self._replace(
            annotations_for(self.scope, supplied, segment, absolute=abs, normalize=normalize)
        )

    def _replace(self, annotations: Mapping[Model, Annotation]) -> list[str]:
        self.replace_importances(annotations)
        return [model.path for model in annotations]

    def query(
        self, fields: Sequence[str] | str = (), *, as_written: bool = False, summary: bool = False
    ) -> pd.DataFrame:
        """One row per field for each model that states importances.

        Args:
            fields: The fields to list. By default, all.
            as_written: Keep a member's derived fields, instead of splitting them among their sources.
            summary: Give one row per field, with its count, mean, spread and range across the members.
        """
        if fields is None or isinstance(fields, str):
            fields = [fields] if fields else []
        if not isinstance(fields, Iterable):
            raise DataError(f"`fields=` must be a name or a list of names, not {type(fields).__name__}.")
        fields = [str(name) for name in fields]
        queries.check_fields(fields, queries.queryable_names(self.scope, as_written=as_written), self.name)
        rows = queries.field_importances(self.scope, fields, as_written=as_written)
        if summary:
            return _frame(queries.summarize(rows), queries.FieldSummary._fields)
        return _frame(rows, queries.FieldImportance._fields)

    def lineage(self) -> pd.DataFrame:
        """The source fields of each derived field."""
        return _frame(list(queries.derived_sources(self.scope)), queries.SourceShare._fields)

    def xpath(self, expression: str, /, **variables: str | float | bool) -> XPathResult:
        """Any XPath 1.0, with no namespace prefixes. Nodes come back as a list of strings."""
        from pmmlfi.document.xpath import evaluate

        return evaluate(self, expression, variables)

    def validate(self, xsd: FilePath | None = None) -> list[Problem]:
        """Check each MiningSchema and the importances in it; with `xsd`, the whole document against that."""
        from pmmlfi.document.validation import validate

        return validate(self, xsd)


def read(source: Source, model: int | str | None = None) -> Document:
    """Read PMML, gzipped or not, from a path, bytes or a binary file.

    Where the file has several top-level models, `model` picks one: by its position from 1, or by its name.
    """
    return Document(source, model)


def _frame(rows: Sequence[tuple[object, ...]], columns: Sequence[str]) -> pd.DataFrame:
    import pandas as pd

    return pd.DataFrame(list(rows), columns=list(columns))
