"""Contributions for every row of a table, as a table, as reasons in words, or for the shap package."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pmmlfi.arrays import Floats
from pmmlfi.errors import DataError, note
from pmmlfi.importance.contributions.explainer import Explainer, ExplainerSettings
from pmmlfi.importance.sample import Sample
from pmmlfi.importance.study import Study

_SMALL_BACKGROUND = 20


@dataclass(frozen=True)
class Explanation:
    """A row that the model cannot score has NaN throughout."""

    values: Floats  # [rows, names, outputs], as the shap package orders them
    bases: Floats  # [rows, outputs]
    standard_errors: Floats | None  # like `values`; None where those are exact
    inputs: pd.DataFrame  # the value of each name, as the model read it
    scale: str
    classes: list[Any]  # whose each output is; empty for a number
    reason_codes: pd.DataFrame  # a scorecard's own, by rank
    settings: Mapping[str, object]

    @staticmethod
    def of(
        study: Study, sample: Sample, options: ExplainerSettings, background: Sample | None = None
    ) -> Explanation:
        """Of all the table's rows; or, against another `background`, of only the sample's."""
        explainer, model = Explainer(study, sample, options, background), sample.model
        records = sample.rows.selected if background else sample.dataset.records
        outputs = explainer.outputs
        if explainer.background is sample and len(sample) < _SMALL_BACKGROUND:
            note(
                f"The {len(sample)} rows are measured against their own mean. For a "
                "useful base, give a background."
            )
        position = np.searchsorted(records, sample.rows.selected)
        values = np.full((len(records), len(explainer.names), len(outputs.parts)), np.nan)
        bases, errors = np.full(values.shape[::2], np.nan), None if explainer.is_exact else values.copy()
        for block in explainer.blocks():
            values[position[block.rows]], bases[position[block.rows]] = block.values.T, block.bases.T
            if errors is not None and block.errors is not None:
                errors[position[block.rows]] = block.errors.T

        columns = model.feature_values if options.features else model.fields
        reasons = dict(enumerate(sample.result.ranked.get("reasonCode", ()), 1))
        index = pd.RangeIndex(len(records)) if background else sample.dataset.index
        inputs, codes = (
            sample.dataset.frame_of(each, sample.dataset.rows(records)).set_axis(index)
            for each in (columns, reasons)
        )
        classes = [model.symbols.decode(each, sample.result.value.type) for each in outputs.classes]
        return Explanation(values, bases, errors, inputs, outputs.scale, classes, codes, explainer.settings())

    def describe(self) -> str:
        what = f"Contributions and base add up to {self.quantity(0 if len(self.classes) == 1 else None)}."
        if self.standard_errors is None:
            return f"{what} They are exact."
        errors = self.standard_errors[~np.isnan(self.standard_errors)]
        return (
            f"{what} They are an estimate from {self.settings['samples']} samples, with a standard error of "
            f"{errors.mean() if errors.size else 0:.2g} on average and {errors.max(initial=0):.2g} at most."
        )

    def quantity(self, output: int | None) -> str:
        """What one output's contributions add up to, in words."""
        if not self.classes:
            return (
                "the predicted value"
                if self.scale == "value"
                else f"the prediction on the {self.scale} scale"
            )
        return f"the {self.scale} of " + ("each class" if output is None else repr(self.classes[output]))

    def frame(self, *, standard_errors: bool = False) -> pd.DataFrame:
        """A row for each row of the data, and for each class where there are more than two."""
        values, bases = self.values, self.bases
        if standard_errors:
            values, bases = (
                values * 0 if self.standard_errors is None else self.standard_errors,
                bases * np.nan,
            )
        rows, names, outputs = values.shape
        table = np.column_stack([values.transpose(0, 2, 1).reshape(rows * outputs, names), bases.ravel()])
        # A field can itself be called `base` or `class`.
        headers = [f"field:{name}" if name in ("base", "class") else name for name in self.inputs.columns]
        frame = pd.DataFrame(table, index=self.inputs.index.repeat(outputs), columns=[*headers, "base"])
        if outputs > 1:
            frame.insert(0, "class", self.classes * rows)
        frame.attrs = {"scale": self.scale, "exact": self.standard_errors is None, "classes": self.classes}
        if self.standard_errors is not None:
            frame.attrs["standard_error"] = float(np.nanmax(self.standard_errors, initial=0))
        return frame

    def leading_outputs(self) -> np.ndarray:
        """For each row, the output of its predicted class."""
        return np.asarray(np.nan_to_num(self.values.sum(axis=1) + self.bases, nan=0).argmax(axis=1))

    def top(self, count: int) -> pd.DataFrame:
        """Each row's largest contributions, to its predicted class where there are several."""
        if count < 1:
            raise DataError(f"The number of reasons must be 1 or more, not {count}.")
        names, cells = list(self.inputs.columns), self.inputs.astype(object).to_numpy()
        codes, found = self.reason_codes.astype(object).to_numpy(), []
        quantities = [self.quantity(output) for output in range(self.values.shape[2])]
        for row, output in enumerate(self.leading_outputs().tolist()):
            own = self.values[row, :, output]
            largest = [
                at for at in np.argsort(-np.abs(own), kind="stable")[:count].tolist() if abs(own[at]) > 0
            ]
            for rank, at in enumerate(largest, 1):
                value = None if pd.isna(cells[row, at]) else cells[row, at]
                effect = f"{'raises' if own[at] > 0 else 'lowers'} {quantities[output]} by {abs(own[at]):.3g}"
                code = [codes[row, rank - 1] if rank <= codes.shape[1] else None] * bool(codes.shape[1])
                found.append(
                    (
                        row + 1,
                        rank,
                        names[at],
                        value,
                        float(own[at]),
                        f"{statement(names[at], value)} {effect}",
                        *code,
                    )
                )
        columns = [
            "row",
            "rank",
            "field",
            "value",
            "contribution",
            "reason",
            *["reason_code"] * bool(codes.shape[1]),
        ]
        return pd.DataFrame(found, columns=columns, dtype=object).astype(
            {"row": int, "rank": int, "contribution": float}
        )

    def for_shap(self) -> dict[str, Any]:
        """The arguments of `shap.Explanation`."""
        outputs = 0 if self.values.shape[2] == 1 else slice(None)
        numbers = self.inputs.apply(
            lambda column: (
                column if column.dtype.kind in "biuf" else pd.Series(pd.factorize(column)[0], column.index)
            )
        )
        return {
            "values": self.values[..., outputs],
            "base_values": self.bases[:, outputs],
            "data": numbers.to_numpy(np.float64, na_value=np.nan),
            "display_data": self.inputs.to_numpy(),
            "feature_names": list(self.inputs.columns),
        }


def statement(name: str, value: object) -> str:
    if value is None or value is pd.NA or value != value:
        return f"missing {name}"
    return f"{name} = {value:.6g}" if isinstance(value, float) else f"{name} = {value}"
