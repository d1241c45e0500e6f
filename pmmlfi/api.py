"""The document that users hold: read it, annotate it, query it, write it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal

from pmmlfi.document.pmml import PmmlFile, Source
from pmmlfi.errors import DataError, listing
from pmmlfi.files import FilePath
from pmmlfi.lineage import queries
from pmmlfi.lineage.scope import Scope

if TYPE_CHECKING:
    import pandas as pd

    from pmmlfi.document.validation import Problem
    from pmmlfi.document.xpath import XPathResult
    from pmmlfi.importance.losses.names import MetricChoice
    from pmmlfi.importance.ranking import Ranking
    from pmmlfi.importance.study import TargetChoice
    from pmmlfi.lineage.annotating import Supplied
    from pmmlfi.tables.source import Data


class Document(PmmlFile):
    """A PMML document. `model` is the top-level model that its methods work on."""

    def __init__(self, source: Source, model: int | str | None = None) -> None:
        super().__init__(source, model)
        self.scope = Scope(self.model)
        self.scope.check_acyclic()

    def annotate(
        self,
        importances: Any,
        segment: str = "/",
        *,
        names: Iterable[str] | None = None,
        normalize: bool = False,
    ) -> None:
        """Replace what one model states with a Ranking, a mapping, a Series, or an array and its `names`.

        A Ranking is written as shares, with its provenance, to the segment that it was measured on.
        """
        from pmmlfi.importance.ranking import Ranking

        if isinstance(importances, Ranking):
            if names is not None or self.model.segment(segment).path not in ("/", importances.segment):
                raise DataError(f"A Ranking has its own names, and its own segment: {importances.segment}.")
            self._write_rankings([importances])
            return
        from pmmlfi.tables.importances import from_python

        self.state({segment: from_python(importances, names)}, normalize=normalize)

    def annotate_from(
        self,
        table: FilePath,
        segment: str | None = None,
        *,
        names: FilePath | None = None,
        normalize: bool = False,
    ) -> list[str]:
        """Annotate from a file, and return the segments written.

        Where the table has a `segment` column, `segment` picks that segment's rows.
        """
        from pmmlfi.tables.importances import from_file

        by_segment: dict[str, list[Supplied]] = {}
        for stated_segment, supplied in from_file(table, names).items():
            try:
                path = self.model.segment(stated_segment or segment or "/").path
            except DataError as error:
                raise DataError(f"{supplied[0].place}: {error}" if stated_segment else str(error)) from None
            if segment is None or path == self.model.segment(segment).path:
                by_segment.setdefault(path, []).extend(supplied)
        if not by_segment:
            raise DataError(f"{table}: has no rows for segment {segment}.")
        self.state(by_segment, normalize=normalize)
        return list(by_segment)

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
        groups: Mapping[str, Sequence[str]] | Literal["auto"] | None = None,
        criterion: str | None = None,
        reg_lambda: float | None = None,
        average: bool = False,
        background: Data | None = None,
        samples: int | None = None,
        network: FilePath | None = None,
        names: FilePath | Sequence[str] | None = None,
        seed: int = 0,
        jobs: int | None = None,
        progress: Callable[[float], None] | None = None,
    ) -> list[str]:
        """Measure as `pmmlfi.measure` does and write the shares; with `members`, each member's too.

        Returns the paths of the segments that were written.
        """
        from pmmlfi.importance.pace import Pace
        from pmmlfi.importance.study import Study
        from pmmlfi.methods.registry import choose_method
        from pmmlfi.tables.source import DataSource

        if members and (network or groups):
            raise DataError("A network or groups describe one model, so they do not go with `members=True`.")
        rows = None if data is None else DataSource.of(data)
        if rows is not None and names is not None:
            rows = replace(rows, names=names)
        study = Study(self.scope, rows, target, weights, output, network, Pace(jobs, progress)).member(
            segment
        )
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

    def state(self, supplied: Mapping[str, Sequence[Supplied]], *, normalize: bool = False) -> None:
        """Write supplied values, by segment path, to all of their models or to none."""
        from pmmlfi.lineage.annotating import annotation_for

        annotations = {}
        for path, values in supplied.items():
            model = self.model.segment(path)
            annotations[model] = annotation_for(self.scope.at(model), values, normalize=normalize)
        self.replace_importances(annotations)

    def query(
        self, fields: Sequence[str] | str = (), *, as_written: bool = False, summary: bool = False
    ) -> pd.DataFrame:
        """One row per field for each model that states importances; with `summary`, one per field."""
        fields = [fields] if isinstance(fields, str) else list(fields or ())
        queries.check_fields(fields, queries.queryable_names(self.scope, as_written=as_written), self.name)
        rows = queries.field_importances(self.scope, fields, as_written=as_written)
        if summary:
            return _frame(queries.summarize(rows), queries.FieldSummary._fields)
        return _frame(rows, queries.FieldImportance._fields)

    def lineage(self) -> pd.DataFrame:
        """The source fields of each derived field."""
        return _frame(list(queries.derived_sources(self.scope)), queries.Source._fields)

    def xpath(self, expression: str, /, **variables: str | float | bool) -> XPathResult:
        """Any XPath 1.0, with no namespace prefixes. Nodes come back as a list of strings."""
        from pmmlfi.document.xpath import evaluate

        return evaluate(self, expression, variables)

    def validate(self, xsd: FilePath | None = None) -> list[Problem]:
        from pmmlfi.document.validation import validate

        return validate(self, xsd)


def read(source: Source, model: int | str | None = None) -> Document:
    """Read PMML, gzipped or not, from a path, bytes or a binary file."""
    return Document(source, model)


def _frame(rows: Sequence[tuple[object, ...]], columns: Sequence[str]) -> pd.DataFrame:
    import pandas as pd

    return pd.DataFrame(list(rows), columns=list(columns))
