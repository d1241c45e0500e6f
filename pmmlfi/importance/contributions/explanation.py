"""Contributions for the rows of a table: as a table, as reasons in words, or for the shap package."""

from __future__ import annotations

from functools import cached_property
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pmmlfi.arrays import Floats, Ints
from pmmlfi.errors import check_whole
from pmmlfi.files import FilePath
from pmmlfi.importance.contributions import reasons
from pmmlfi.importance.contributions.adverse import Direction, adverse_sign, check_adverse
from pmmlfi.importance.contributions.explainer import Explainer, ExplainerSettings
from pmmlfi.importance.contributions.largest import largest
from pmmlfi.importance.contributions.rows import ExplainedRows
from pmmlfi.importance.quantity import Label
from pmmlfi.importance.sample import Sample
from pmmlfi.importance.study import Study

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PRINTED_COLUMNS = 12
_PRINTING: dict[str, Any] = {"max_rows": 10, "float_format": "{:.4g}".format, "na_rep": ""}


class Explanation:
    """Each field's contribution to each row's prediction, as `pmmlfi.explain` gives them.

    A row that the model cannot score has NaN throughout.

    Attributes:
        names: The fields, features or groups.
        scale: What the contributions add up on, such as `log-odds`, `probability` or `value`.
        is_inverted: Whether the prediction falls as that sum rises, as behind an inverse link.
        classes: Whose each output is. Empty where a number is explained.
        baseline: What the contributions are measured from, in words.
        samples: How many each row's estimate took. None where contributions are exact.
    """

    def __init__(self, explainer: Explainer, rows: ExplainedRows) -> None:
        self.rows, self.layout = rows, explainer.layout
        self.contributions = explainer.explain(rows.scored)  # of the scored rows
        self.names: list[str] = explainer.layout.names
        self.scale: str = explainer.quantity.scale
        self.is_inverted: bool = explainer.quantity.is_inverted
        self.classes: list[Label] = list(explainer.quantity.classes)
        self.baseline: str = explainer.baseline
        self.samples: int | None = explainer.samples
        self._quantity = explainer.quantity
        self._has_background = explainer.settings.background is not None
        self._is_class_named = explainer.settings.class_ is not None

    @staticmethod
    def of(
        study: Study, sample: Sample, settings: ExplainerSettings, background: Sample | None = None
    ) -> Explanation:
        """Of a sample's rows, against themselves or a `background`."""
        rows = ExplainedRows(sample.table, sample.positions, np.ones(len(sample), bool))
        return Explanation(Explainer(study, background or sample, settings), rows)

    @cached_property
    def values(self) -> Floats:
        """[rows, names, outputs], as the shap package orders them."""
        return self._for_all_rows(self.contributions.in_full()).T

    @cached_property
    def bases(self) -> Floats:
        """[rows, outputs]: what each row's contributions are added to."""
        return self._for_all_rows(self.contributions.bases).T

    @cached_property
    def standard_errors(self) -> Floats | None:
        """Like `values`. None where those are exact."""
        errors = self.contributions.errors
        return None if errors is None else self._for_all_rows(errors).T

    @cached_property
    def inputs(self) -> pd.DataFrame:
        """The value of each name in each row, as the model read it."""
        return reasons.input_values(self.rows, self.layout, self.names)

    @cached_property
    def reason_codes(self) -> pd.DataFrame:
        """A scorecard's own, in a column for each rank."""
        columns = self.rows.table.prediction.result.ranked.get("reasonCode", ())
        return self.rows.frame_of(dict(enumerate(columns, 1)))

    def quantity(self, output: int | None = None) -> str:
        """What the contributions add up to, in words. Of several classes, `output` picks one."""
        return self._quantity.words(output)

    def describe(self, *, errors: bool = True) -> str:
        """What is explained, how exactly, and from where. `errors` adds the size of the standard errors."""
        how = "exact" if self.samples is None else f"an estimate from {self.samples:,} samples"
        if errors and (own := self.contributions.errors) is not None and own.size:
            how += f", with a standard error of {own.mean():.2g} on average and {own.max():.2g} at most"
        what = f"Contributions and base add up to {self.quantity()}."
        if self.is_inverted:
            what += " The prediction itself falls as that rises."
        return f"{what} They are {how}. The base is {self.baseline}."

    def frame(self, *, standard_errors: bool = False) -> pd.DataFrame:
        """A column for each name, then `base`. With several classes, each row comes once for each.

        Args:
            standard_errors: Give those of the contributions instead.
        """
        values, bases = self.values, self.bases
        if standard_errors:
            errors = self.standard_errors
            values = np.where(np.isnan(values), np.nan, 0) if errors is None else errors
            bases = np.full_like(bases, np.nan)
        rows, names, outputs = values.shape
        table = np.vstack([values.transpose(1, 0, 2).reshape(names, rows * outputs), bases.ravel()])
        headers = [f"field:{name}" if name in ("base", "class") else name for name in self.names]
        index = self.rows.index if outputs == 1 else self.rows.index.repeat(outputs)
        frame = pd.DataFrame(table.T, index, [*headers, "base"], copy=False)
        if outputs > 1:
            frame.insert(0, "class", pd.Index(self.classes).take(np.tile(np.arange(outputs), rows)))
        return self._labelled(frame, np.arange(rows).repeat(outputs))

    def top(
        self, count: int, *, adverse: bool = False, adverse_when: Direction | None = None
    ) -> pd.DataFrame:
        """Each row's largest contributions, in words. Of several classes, those to its predicted one.

        Args:
            count: The most reasons for one row.
            adverse: Give only reasons that push towards the class, or that lower a score.
            adverse_when: `"higher"` or `"lower"`: which way is adverse, where it is not the usual one.
        """
        check_whole("The number of reasons", count, least=1)
        check_adverse(adverse, adverse_when, has_background=self._has_background)
        rows, leading = self.rows, self.leading_outputs()
        scored = np.flatnonzero(rows.is_scored)
        sign = self.adverse_sign(adverse_when) if adverse else 0
        cells = largest(self.contributions, leading[scored], count, sign)
        at, values = scored[cells.rows], reasons.values_at(cells, rows, self.layout, self.contributions.terms)
        sentences = reasons.sentences(cells, values, leading[at], self.layout, self._quantity)
        columns: dict[str, Any] = {
            "row": rows.numbers[at],
            "rank": cells.ranks() + 1,
            "field": pd.array(self.names, "string").take(cells.columns).astype(str),
            "value": pd.Series(values, dtype=object),
            "contribution": cells.contributions,
            "reason": pd.Series(sentences, dtype=str),
        }
        if rows.table.prediction.result.reasons:
            columns["reason_code"] = pd.Series(reasons.reason_codes(cells, rows, self.layout), dtype=str)
        columns["prediction"] = rows.predictions().take(at)
        labels = np.array(self._quantity.outputs.classes)
        if self.classes and (probabilities := rows.probabilities(labels[leading])) is not None:
            columns["probability"] = probabilities[at]
        return self._labelled(pd.DataFrame(columns).set_axis(rows.index[at]), at)

    def adverse_sign(self, when: Direction | None = None) -> int:
        """1 if a contribution above 0 counts against a case, and -1 if one below does."""
        check_adverse(True, when, has_background=self._has_background)
        return adverse_sign(self.rows.table, self._quantity, is_class_named=self._is_class_named, when=when)

    def leading_outputs(self) -> Ints:
        """For each row, the output of its predicted class."""
        if len(self.classes) < 2:
            return np.zeros(len(self.rows), np.intp)
        return np.asarray(np.equal.outer(self._quantity.outputs.classes, self.rows.labels()).argmax(axis=0))

    def plot(self, path: FilePath | None = None) -> Figure:
        """A beeswarm, or for one row a waterfall. With a `path` ending in .png or .svg, it is saved too."""
        from pmmlfi.importance.contributions.plots import Impacts, impact_figure
        from pmmlfi.plots.figures import save

        outputs = self.leading_outputs()
        impacts = Impacts(self.rows, self.layout, self.contributions, outputs, self._quantity, self.baseline)
        figure = impact_figure(impacts)
        if path is not None:
            save(figure, path)
        return figure

    def for_shap(self) -> dict[str, Any]:
        """The arguments of `shap.Explanation`."""
        outputs = 0 if self.values.shape[2] == 1 else slice(None)
        texts = {name: each for name, each in self.inputs.items() if each.dtype.kind not in "biuf"}
        numbers = self.inputs.assign(**{str(name): each.factorize()[0] for name, each in texts.items()})
        return {
            "values": self.values[..., outputs],
            "base_values": self.bases[:, outputs],
            "data": numbers.to_numpy(np.float64, na_value=np.nan),
            "display_data": self.inputs.to_numpy(),
            "feature_names": self.names,
        }

    def __repr__(self) -> str:
        return f"{self.describe()}\n{self._shown().to_string(**_PRINTING)}"

    def _repr_html_(self) -> str:
        return f"<p>{escape(self.describe())}</p>{self._shown().to_html(**_PRINTING)}"

    def _shown(self) -> pd.DataFrame:
        return self.top(3).drop(columns="reason") if len(self.names) > _PRINTED_COLUMNS else self.frame()

    def _for_all_rows(self, values: Floats) -> Floats:
        """From those of the scored rows, along the last axis."""
        if self.rows.is_scored.all():
            return values
        spread = np.full((*values.shape[:-1], len(self.rows)), np.nan)
        spread[..., self.rows.is_scored] = values
        return spread

    def _labelled(self, frame: pd.DataFrame, rows: Ints) -> pd.DataFrame:
        """With the rows' ids in front, and `attrs` that say what it holds."""
        if (ids := self.rows.ids) is not None:
            name = f"id:{ids.name}" if str(ids.name) in frame.columns else str(ids.name)
            frame.insert(0, name, ids.array.take(rows))
        frame.attrs = {
            "scale": self.scale,
            "exact": self.samples is None,
            "classes": self.classes,
            "baseline": self.baseline,
        }
        if self.contributions.errors is not None:
            frame.attrs["standard_error"] = float(self.contributions.errors.max(initial=0))
        return frame
