"""A model after compiling: its program, and the columns that hold its fields, features and results."""

from __future__ import annotations

import threading
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from pmmlfi.errors import DataError, PmmlfiError, listing, note
from pmmlfi.lineage.scope import Scope
from pmmlfi.scoring.builder import Builder, Column
from pmmlfi.scoring.compiler import Compiler
from pmmlfi.scoring.declarations import Declarations
from pmmlfi.scoring.inputs import Input
from pmmlfi.scoring.interpreter import room_to_compile
from pmmlfi.scoring.models.mining import CHAINS, method_of
from pmmlfi.scoring.program import Program, Size
from pmmlfi.scoring.result import Result
from pmmlfi.scoring.summary import Summary
from pmmlfi.scoring.trees.shape import Shape
from pmmlfi.scoring.values import Symbols
from pmmlfi.scoring.verification import Verification, verified_names, verify

UNNAMED_TARGET = "_target"
_ADDING_MEMBER = threading.Lock()


@dataclass(frozen=True, eq=False)
class CompiledModel:
    label: str
    program: Program  # it also gets the steps of members that are compiled later
    own_size: Size  # of the program before them
    symbols: Symbols
    inputs: Sequence[Input]  # the columns that are read from the data
    fields: Mapping[str, Column]  # the active fields, as the model sees them
    # The slots of each feature: one, unless the file derives it in several places or precisions.
    feature_columns: Mapping[str, Sequence[Column]]
    results: Mapping[str, Result]  # by target
    outputs: Mapping[str, Column]
    probabilities: Mapping[str, Column]  # of every class, under the name `probability(class)`
    summary: Summary
    declarations: Declarations
    # How the model does on its own ModelVerification rows. None if it has none.
    verification: Verification | None
    # It holds XML, so it is left out of a pickle.
    compiler: Compiler | None = field(repr=False)

    @staticmethod
    def of(scope: Scope, outputs: Collection[str] | None = None) -> CompiledModel:
        """`outputs` names the output fields to compile. By default all are."""
        compiler = Compiler(scope)
        model = _compile(compiler, outputs)
        for message in dict.fromkeys(compiler.build.notes):
            note(message)
        if model.verification and model.verification.mismatches:
            note(f"{model.verification.place}: {model.verification.summary}")
        return model

    @property
    def scope(self) -> Scope:
        return self._kept_compiler().top

    @property
    def feature_values(self) -> dict[str, Column]:
        """One column for each feature, to read it from."""
        return {name: copies[0] for name, copies in self.feature_columns.items()}

    def result(self, target: str | None = None) -> tuple[str, Result]:
        """The prediction to measure. `target` picks one of several, or else only names the data's column."""
        if not self.results:
            raise DataError(f"{self.label}: holds transformations but no model, so it predicts nothing.")
        if len(self.results) > 1 and target not in self.results:
            raise DataError(f"{self.label}: predicts {listing(self.results)}. Choose one with `target=`.")
        name = target if target and target in self.results else next(iter(self.results))
        if self.results[name].every:
            raise DataError(
                f"{self.label}: gives a list of predictions. Measure one member, with `segment=`."
            )
        return name, self.results[name]

    def member(self, scope: Scope, outputs: Collection[str] = ()) -> CompiledModel:
        """A member of this model. It reads the same data, into the same slots."""
        if scope is self.scope:
            return self
        compiler = self._kept_compiler()
        with _ADDING_MEMBER:  # its steps go after this model's own, and only once
            key = ("member", compiler, scope, *outputs)
            return compiler.build.once(key, lambda: _compile(Compiler(scope, compiler), outputs))

    def shapes(self, trees: Sequence[Scope]) -> list[Shape]:
        return self._kept_compiler().shapes(trees)

    def _kept_compiler(self) -> Compiler:
        if self.compiler is None:
            raise DataError(f"{self.label}: this needs the document, which a pickled Scorer does not keep.")
        return self.compiler

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"compiler": None, "program": self.program.cut_to(self.own_size)}


def _compile(compiler: Compiler, wanted_outputs: Collection[str] | None) -> CompiledModel:
    scope, build = compiler.top, compiler.build
    with room_to_compile(scope.model.label):
        context = compiler.context(scope)
        fields = {name: context.column(name, scope.model.mining_fields[name]) for name in scope.model.inputs}
        results = _results(compiler) if scope.has_model else {}
        if not scope.has_model:
            for name, each in scope.dictionary.items():
                compiler.features.add(name, compiler.column(each))
        feature_columns = {name: list(each) for name, each in compiler.features.by_name.items()}
        summary = Summary.of(compiler, feature_columns)
        declarations = Declarations.of(compiler)
        outputs = _output_columns(compiler, results, wanted_outputs)
        inputs = _inputs(compiler)
        verification = None if compiler.outer else _verification(compiler, results)
    return CompiledModel(
        label=scope.model.label,
        probabilities=_probability_columns(build, results),
        program=build.program,
        own_size=build.program.size,
        symbols=Symbols(build.symbols),  # a copy, since members that are compiled later can add strings
        inputs=inputs,
        fields=fields,
        feature_columns=feature_columns,
        results=results,
        outputs=outputs,
        summary=summary,
        declarations=declarations,
        verification=verification,
        compiler=compiler,
    )


def _inputs(compiler: Compiler) -> list[Input]:
    in_texts = set(compiler.build.program.plan(compiler.build.texts))
    return [
        replace(
            each, is_text=each.slot in in_texts and each.type == "string" and not each.treatment.domain.valid
        )
        for each in compiler.inputs.values()
    ]


def _results(compiler: Compiler) -> dict[str, Result]:
    scope = compiler.top
    inherited = compiler.context(scope).target.field
    unnamed = inherited.name if inherited else UNNAMED_TARGET
    targets: Sequence[str | None] = scope.model.targets or [None]
    results = {name or unnamed: compiler.result(scope, name) for name in targets}
    for name in results.keys() & scope.outputs.keys():  # such an output replaces the target
        if not results[name].classes:
            results[name] = Result(compiler.column(scope.outputs[name]))
    return results


def _verification(compiler: Compiler, results: Mapping[str, Result]) -> Verification | None:
    scope = compiler.top
    if (element := scope.model.element.find("ModelVerification")) is None:
        return None
    names = verified_names(element)
    outputs = [name for name in names if name in scope.outputs or name in scope.member_outputs]
    # Beside outputs, the specification takes a target's column for the true value, and not for a prediction.
    columns = {
        name: each.value for name, each in results.items() if name in names and not (outputs or each.every)
    }
    for name in outputs:
        with suppress(PmmlfiError):  # an output that cannot be scored is refused where it is asked for
            columns |= _output_columns(compiler, (), [name])
    try:
        return verify(compiler.context(scope), element, list(compiler.inputs.values()), columns)
    except PmmlfiError as error:
        compiler.build.notes.append(f"{error} So its ModelVerification rows are not checked.")
        return None


def _probability_columns(build: Builder, results: Mapping[str, Result]) -> dict[str, Column]:
    return {
        f"probability({build.symbols.spell(label, result.value.type)})": build.pick(result.probabilities, at)
        for result in results.values()
        if result.probabilities is not None
        for at, label in enumerate(result.classes)
    }


def _output_columns(
    compiler: Compiler, targets: Collection[str], wanted: Collection[str] | None
) -> dict[str, Column]:
    top, columns = compiler.top, {}
    for name in _output_names(compiler, top) if wanted is None else wanted:
        own = compiler.column(top.outputs[name]) if name in top.outputs else compiler.handed_on(top, name)
        if own is not None:
            columns[f"_output:{name}" if name in targets else name] = own
    return columns


def _output_names(compiler: Compiler, scope: Scope) -> list[str]:
    """A model's outputs, after those of the members whose prediction it can pass on as its own."""
    method = method_of(compiler.context(scope))
    members = scope.members if method in ("selectFirst", *CHAINS) else []
    if method == "modelChain":
        always = [at for at, member in enumerate(members) if compiler.applies(member).constant == 1]
        members = members[always[-1] if always else 0 :]
    inner = [name for member in members for name in _output_names(compiler, member)]
    return list(dict.fromkeys([*inner, *scope.outputs]))
