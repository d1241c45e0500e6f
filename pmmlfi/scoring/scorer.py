"""A PMML model, compiled once and then scored a column at a time."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any, Protocol

import numpy as np
import pandas as pd

from pmmlfi.arrays import Floats, Ints, Progress
from pmmlfi.errors import DataError, listing
from pmmlfi.lineage.scope import Scope
from pmmlfi.scoring.builder import Column
from pmmlfi.scoring.compiler import Compiler
from pmmlfi.scoring.dataset import Data, Dataset, as_table
from pmmlfi.scoring.faults import causes
from pmmlfi.scoring.interpreter import room_to_compile
from pmmlfi.scoring.models.mining import CHAINS, method_of
from pmmlfi.scoring.program import Rows
from pmmlfi.scoring.result import Result
from pmmlfi.scoring.summary import Summary
from pmmlfi.scoring.trees.shape import Shape

UNNAMED_TARGET = "_target"


class HasScope(Protocol):
    scope: Scope


class Scorer:
    """Compiles a document's model. What it cannot score is refused here, before any data is read.

    Importances need only the prediction, so with `outputs=False` the model's Output is left out.
    """

    def __init__(self, document: HasScope, *, outputs: bool = True) -> None:
        if not hasattr(document, "scope"):
            raise TypeError(f"A Scorer takes what pmmlfi.read returns, not {type(document).__name__}.")
        self._compile(Compiler(document.scope), outputs)

    def predict(
        self,
        data: Data,
        *,
        probabilities: bool = False,
        jobs: int | None = None,
        progress: Progress | None = None,
    ) -> pd.DataFrame:
        """The target, then the output fields. A row that cannot be scored is empty, and a note says why.

        `probabilities` adds those of the classes that the model's Output leaves out.
        """
        columns = {name: result.value for name, result in self.results.items()} | self._outputs
        if probabilities:
            columns |= {name: column for name, column in self._probabilities.items() if name not in columns}
        lists = {name: result.every for name, result in self.results.items() if result.every}
        parts = [column for every in lists.values() for pair in every for column in pair]
        index, values = self._compute(data, [*columns.values(), *parts], jobs, progress)
        decoded = {name: self.decode(values[column.slot], column.type) for name, column in columns.items()}
        for name, every in lists.items():
            options = [
                (values[applies.slot] == 1, self.decode(values[each.slot], each.type).tolist())
                for applies, each in every
            ]
            decoded[name] = [
                [own[row] for applies, own in options if applies[row]] or None for row in range(len(index))
            ]
        return pd.DataFrame(decoded).set_axis(index)

    def features(
        self, data: Data, *, jobs: int | None = None, progress: Progress | None = None
    ) -> pd.DataFrame:
        """What the estimators see: derived fields, categories, powers and interactions."""
        columns = self.feature_values
        index, values = self._compute(data, list(columns.values()), jobs, progress)
        decoded = {name: self.decode(values[column.slot], column.type) for name, column in columns.items()}
        return pd.DataFrame(decoded, index=range(len(index))).set_axis(index)

    @property
    def feature_values(self) -> dict[str, Column]:
        """One column for each feature, to read it from."""
        return {name: copies[0] for name, copies in self.feature_columns.items()}

    def read(self, data: Data, others: Collection[str] = ()) -> Dataset:
        """`others` are further columns that will be asked for."""
        if isinstance(data, Dataset) and data.reader.symbols is self.symbols:
            return data
        table = as_table(data, self.inputs, [*self.results, *others])
        return Dataset(table, self.inputs, self.symbols, self._model_strings, self.program.causes)

    def result(self, target: str | None = None) -> tuple[str, Result]:
        """The prediction to measure. `target` picks one of several, or else only names the data's column."""
        if len(self.results) > 1 and target not in self.results:
            raise DataError(f"{self.label}: predicts {listing(self.results)}. Choose one with --target.")
        name = target if target in self.results else next(iter(self.results))
        if self.results[name].every:
            raise DataError(f"{self.label}: gives a list of predictions. Measure one member, with --segment.")
        return name, self.results[name]

    def decode(self, values: Floats, data_type: str) -> Any:
        """Values in the pandas type that suits them."""
        if data_type in ("double", "float"):
            return np.where(np.isnan(values), np.nan, values)
        known = values[~np.isnan(values)]
        if data_type in ("integer", "boolean") and (known % 1 == 0).all() and (np.abs(known) < 2**63).all():
            plain, nullable = ("bool", "boolean") if data_type == "boolean" else ("int64", "Int64")
            return (
                values.astype(plain)
                if len(known) == len(values)
                else pd.array(self.decode(values, "double"), nullable)
            )
        codes, distinct = pd.factorize(values)
        return np.array(
            [*(self.symbols.decode(each, data_type) for each in distinct.tolist()), None], dtype=object
        )[codes]

    def frame_of(self, columns: Mapping[Any, Column], rows: Rows) -> pd.DataFrame:
        values = self.program.run([column.slot for column in columns.values()], rows) if columns else []
        decoded = {
            name: self.decode(each, column.type)
            for (name, column), each in zip(columns.items(), values, strict=True)
        }
        return pd.DataFrame(decoded, index=range(len(rows.selected)))

    def member(self, path: str) -> Scorer:
        """The scorer of the member at a segment path. It reads the same data as this one."""
        top = self._kept_compiler().top
        scope = top.at(top.model.segment(path))
        return (
            self if scope is top else Scorer.__new__(Scorer)._compile(Compiler(scope, self._compiler), False)
        )

    def shapes(self, trees: Sequence[Scope]) -> list[Shape]:
        return self._kept_compiler().shapes(trees)

    def _kept_compiler(self) -> Compiler:
        if self._compiler is None:
            raise DataError(f"{self.label}: a Scorer that was pickled has no members. Compile it anew.")
        return self._compiler

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_compiler": None}  # it holds XML

    def _compile(self, compiler: Compiler, outputs: bool) -> Scorer:
        scope, build = compiler.top, compiler.build
        self.label = scope.model.label
        with room_to_compile(self.label):
            site = compiler.site(scope)
            self.fields = {
                name: site.column(name, scope.model.mining_fields[name]) for name in scope.model.inputs
            }
            targets: Sequence[str | None] = scope.model.targets or [None]
            inherited = site.target.name if site.target else UNNAMED_TARGET
            self.results: dict[str, Result] = {
                name or inherited: compiler.result(scope, name) for name in targets
            }
            for name in self.results.keys() & scope.outputs.keys():  # such an output replaces the target
                if not self.results[name].classes:
                    self.results[name] = Result(compiler.column(scope.outputs[name]))
            self.feature_columns: Mapping[str, list[Column]] = {
                name: list(each) for name, each in compiler.features.items()
            }
            self.summary = Summary.of(compiler, self.feature_columns)
            self._outputs = self._output_columns(compiler) if outputs else {}
        self._probabilities = {
            f"probability({build.symbols.spell(label, result.value.type)})": build.pick(
                result.probabilities, at
            )
            for result in self.results.values()
            if result.probabilities is not None
            for at, label in enumerate(result.classes)
        }
        self.program, self.symbols = build.program, build.symbols
        self.inputs = list(compiler.inputs.values())
        self._model_strings = len(build.symbols.texts)
        self._compiler: Compiler | None = compiler
        return self

    def _output_columns(self, compiler: Compiler) -> dict[str, Column]:
        top, columns = compiler.top, {}
        for name in _output_names(compiler, top):
            own = compiler.column(top.outputs[name]) if name in top.outputs else compiler.handed_on(top, name)
            if own is not None:
                columns[f"_output:{name}" if name in self.results else name] = own
        return columns

    def _compute(
        self, data: Data, columns: Sequence[Column], jobs: int | None, progress: Progress | None
    ) -> tuple[pd.Index[Any], dict[int, Floats]]:
        dataset = self.read(data)
        records, slots = dataset.records, list(dict.fromkeys(column.slot for column in columns))
        values = self.program.run(slots, dataset.rows(records), jobs, progress)
        failures: Ints = dataset.rejections[records]
        for each in values:
            if np.isnan(each).any():
                failures = np.where(failures > 0, failures, causes(each))
        dataset.report(failures, records, "have no prediction", needs_some=False)
        if failures.any():
            for each in values:
                each[failures > 0] = np.nan
        return dataset.index, dict(zip(slots, values, strict=True))


def _output_names(compiler: Compiler, scope: Scope) -> list[str]:
    """A model's outputs, after those of the members whose prediction it can pass on as its own."""
    method = method_of(compiler.site(scope)) if scope.model.kind == "MiningModel" else ""
    members = scope.members if method in ("selectFirst", *CHAINS) else []
    if method == "modelChain":
        always = [at for at, member in enumerate(members) if compiler.applies(member).constant == 1]
        members = members[always[-1] if always else 0 :]
    inner = [name for member in members for name in _output_names(compiler, member)]
    return list(dict.fromkeys([*inner, *scope.outputs]))
