"""SupportVectorMachineModel."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.document.xml import Element, children
from pmmlfi.scoring.builder import Column
from pmmlfi.scoring.faults import masked
from pmmlfi.scoring.result import Margin, Result
from pmmlfi.scoring.site import Site
from pmmlfi.threads import chunked

_KERNELS = ("LinearKernelType", "PolynomialKernelType", "RadialBasisKernelType", "SigmoidKernelType")


def compile_model(site: Site) -> Result:
    model, build = site.element, site.build
    site.child(model, "SupportVectorMachine")
    machines = model.findall("SupportVectorMachine")
    decisions = _decisions(site, machines)
    if not site.is_classifier:
        return Result(site.rounded(build.pick(decisions, 0)))

    def labels(name: str) -> list[float]:
        return [site.label(site.text(each, name), each) for each in machines]

    first = labels("targetCategory")
    largest_wins = site.flag(model, "maxWins")
    is_pairwise = machines[0].get("alternateTargetCategory") is not None
    if not is_pairwise and model.get("alternateBinaryTargetCategory") is None:
        winner = site.winner(first, build.rescale(decisions, 1 if largest_wins else -1))
        return Result(winner, first)
    if is_pairwise:
        second = labels("alternateTargetCategory")
    else:
        second = [site.label(site.text(model, "alternateBinaryTargetCategory"), model)] * len(first)
    classes = site.classes([*first, *second])
    thresholds = np.array(
        [site.number(each, "threshold", site.number(model, "threshold", 0.0)) for each in machines]
    )
    sides = [np.equal.outer(classes, each).astype(float) for each in (first, second)]
    below, above = sides[::-1] if largest_wins else sides
    votes = build.apply(
        _votes, decisions, width=len(classes), thresholds=thresholds, below=below, above=above
    )
    margin = Margin([build.pick(decisions, 0)], "decision value", first if largest_wins else second)
    return site.classified(classes, votes, margin if len(machines) == 1 else None)


def _decisions(site: Site, machines: Sequence[Element]) -> Column:
    """[machines, rows]."""
    model, build = site.element, site.build
    columns = [_input(site, each) for each in children(site.child(model, "VectorDictionary/VectorFields"))]
    kernel = next(model.iterchildren(*_KERNELS), None)
    if kernel is None or not columns:
        raise site.invalid(model, "has no kernel type or no VectorFields")
    tables = [site.child(each, "Coefficients") for each in machines]
    intercepts = np.array([site.number(table, "absoluteValue", 0.0) for table in tables])
    coefficients = [
        [site.number(each, "value", 0.0) for each in table.iterfind("Coefficient")] for table in tables
    ]

    if (
        site.choice(model, "svmRepresentation", ("SupportVectors", "Coefficients"), "SupportVectors")
        == "Coefficients"
    ):
        ids = [[str(at) for at in range(len(columns))]] * len(machines)
        vectors: dict[str, Floats] = dict(zip(ids[0], np.eye(len(columns)), strict=True))
    else:
        instances = model.iterfind("VectorDictionary/VectorInstance")
        vectors = {site.text(each, "id"): site.numbers(each, len(columns)) for each in instances}
        ids = [
            [site.text(each, "vectorId") for each in machine.iterfind("SupportVectors/SupportVector")]
            for machine in machines
        ]
    position = {name: at for at, name in enumerate(vectors)}
    weights = np.zeros((len(machines), len(vectors)))
    for row, machine, names, values in zip(weights, machines, ids, coefficients, strict=True):
        if len(names) != len(values) or not position.keys() >= set(names):
            raise site.invalid(machine, "has coefficients that do not match its support vectors")
        np.add.at(row, [position[name] for name in names], values)
    support = np.array(list(vectors.values())).reshape(-1, len(columns))
    if kernel.tag == "LinearKernelType":
        return build.linear(columns, weights @ support, intercepts)
    gamma, offset, degree = (site.number(kernel, name, 1.0) for name in ("gamma", "coef0", "degree"))
    function = _Machines(str(kernel.tag), gamma, offset, degree, support, weights, intercepts)
    return build.apply(function, *columns, width=len(machines), heavy=True)


def _input(site: Site, element: Element) -> Column:
    if element.tag != "CategoricalPredictor":
        return site.compiler.feature(*site.input(element))
    level = site.level_feature(site.text(element, "name"), site.text(element, "value"), element)
    return site.build.rescale(level, site.number(element, "coefficient", 1.0))


@dataclass(frozen=True, eq=False)
class _Machines:
    kernel: str
    gamma: float
    offset: float
    degree: float
    support: Floats  # [vectors, columns]
    weights: Floats  # [machines, vectors]
    intercepts: Floats

    def __call__(self, *columns: Floats) -> Floats:
        x = np.array(columns)
        chunks = chunked(x.shape[1], 32 * len(self.support), fewest=32)
        return (
            np.hstack([self.weights @ self._similarities(x[:, chunk]) for chunk in chunks])
            + self.intercepts[:, None]
        )

    def _similarities(self, x: Floats) -> Floats:
        if self.kernel != "RadialBasisKernelType":
            scaled = self.gamma * (self.support @ x) + self.offset
            return np.asarray(np.tanh(scaled) if self.kernel == "SigmoidKernelType" else scaled**self.degree)
        # Centring keeps the digits that expanding the square would cancel.
        centre = self.support.mean(axis=0)
        support, x = self.support - centre, x - centre[:, None]
        exponents = (2 * self.gamma * support) @ x
        exponents -= self.gamma * (support**2).sum(axis=1)[:, None]
        exponents -= self.gamma * (x**2).sum(axis=0)
        return np.asarray(np.exp(exponents, out=exponents))


def _votes(decisions: Floats, *, thresholds: Floats, below: Floats, above: Floats) -> Floats:
    is_below = decisions < thresholds[:, None]
    return masked((below @ is_below + above @ ~is_below) / len(decisions), decisions)
