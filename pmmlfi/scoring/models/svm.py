"""SupportVectorMachineModel."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.document.xml import Element, children
from pmmlfi.scoring.builder import Column
from pmmlfi.scoring.context import ModelContext
from pmmlfi.scoring.faults import masked
from pmmlfi.scoring.program import batches
from pmmlfi.scoring.result import Margin, Result
from pmmlfi.scoring.transforms.expressions import named_input

_KERNELS = ("LinearKernelType", "PolynomialKernelType", "RadialBasisKernelType", "SigmoidKernelType")


def compile_model(context: ModelContext) -> Result:
    model, build = context.element, context.build
    context.child(model, "SupportVectorMachine")
    machines = model.findall("SupportVectorMachine")
    decisions = _decisions(context, machines)
    if not context.target.is_classifier:
        return Result(context.rounded(build.pick(decisions, 0)))

    def labels(name: str) -> list[float]:
        return [context.target.label(context.text(each, name), each) for each in machines]

    first = labels("targetCategory")
    largest_wins = context.flag(model, "maxWins")
    is_pairwise = machines[0].get("alternateTargetCategory") is not None
    others = [each for each in context.target.classes() if each not in first]
    if is_pairwise:
        second = labels("alternateTargetCategory")
    elif (alternate := model.get("alternateBinaryTargetCategory")) is not None:
        second = [context.target.label(alternate, model)] * len(first)
    elif len(machines) > 1:  # one class against the rest
        return Result(
            context.target.winner(first, build.rescale(decisions, 1 if largest_wins else -1)), first
        )
    elif len(others) == 1:
        second = others
    else:
        raise context.invalid(machines[0], "is the only one, and does not say what its other class is")
    classes = context.target.classes([*first, *second])
    thresholds = np.array(
        [context.number(each, "threshold", context.number(model, "threshold", 0.0)) for each in machines]
    )
    sides = [np.equal.outer(classes, each).astype(float) for each in (first, second)]
    below, above = sides[::-1] if largest_wins else sides
    votes = build.apply(
        _votes, decisions, width=len(classes), thresholds=thresholds, below=below, above=above
    )
    margin = Margin([build.pick(decisions, 0)], "decision value", first if largest_wins else second)
    result = context.target.classified(classes, votes, margin if len(machines) == 1 else None)
    return replace(result, votes=result.probabilities)


def _decisions(context: ModelContext, machines: Sequence[Element]) -> Column:
    """[machines, rows]."""
    model, build = context.element, context.build
    columns = [
        _input(context, each) for each in children(context.child(model, "VectorDictionary/VectorFields"))
    ]
    kernel = next(model.iterchildren(*_KERNELS), None)
    if kernel is None or not columns:
        raise context.invalid(model, "has no kernel type or no VectorFields")
    tables = [context.child(each, "Coefficients") for each in machines]
    intercepts = np.array([context.number(table, "absoluteValue", 0.0) for table in tables])
    coefficients = [
        [context.number(each, "value", 0.0) for each in table.iterfind("Coefficient")] for table in tables
    ]

    if (
        context.choice(model, "svmRepresentation", ("SupportVectors", "Coefficients"), "SupportVectors")
        == "Coefficients"
    ):
        ids = [[str(at) for at in range(len(columns))]] * len(machines)
        vectors: dict[str, Floats] = dict(zip(ids[0], np.eye(len(columns)), strict=True))
    else:
        instances = model.iterfind("VectorDictionary/VectorInstance")
        vectors = {context.text(each, "id"): context.numbers(each, len(columns)) for each in instances}
        ids = [
            [context.text(each, "vectorId") for each in machine.iterfind("SupportVectors/SupportVector")]
            for machine in machines
        ]
    position = {name: at for at, name in enumerate(vectors)}
    weights = np.zeros((len(machines), len(vectors)))
    for row, machine, names, values in zip(weights, machines, ids, coefficients, strict=True):
        if len(names) != len(values) or not position.keys() >= set(names):
            raise context.invalid(machine, "has coefficients that do not match its support vectors")
        np.add.at(row, [position[name] for name in names], values)
    support = np.array(list(vectors.values())).reshape(-1, len(columns))
    if kernel.tag == "LinearKernelType":
        return build.linear(columns, weights @ support, intercepts)
    gamma, offset, degree = (context.number(kernel, name, 1.0) for name in ("gamma", "coef0", "degree"))
    function = _Machines(str(kernel.tag), gamma, offset, degree, support, weights, intercepts)
    return build.apply(
        function, *columns, width=len(machines), operations=support.size // 16 + 2 * len(support)
    )


def _input(context: ModelContext, element: Element) -> Column:
    if element.tag != "CategoricalPredictor":
        return context.features.add(*named_input(context, element))
    level = context.features.level(context.text(element, "name"), context.text(element, "value"), element)
    return context.build.rescale(level, context.number(element, "coefficient", 1.0))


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
        scaled, x = self._factors(x)
        decisions = np.empty((len(self.weights), x.shape[1]))
        for batch in batches(x.shape[1], len(scaled)):
            decisions[:, batch] = self.weights @ self._similarities(scaled @ x[:, batch])
        return decisions + self.intercepts[:, None]

    def _factors(self, x: Floats) -> tuple[Floats, Floats]:
        """Two matrices whose product is what the kernel function is taken of."""
        support, ones = self.support, np.ones(x.shape[1])
        if self.kernel != "RadialBasisKernelType":
            return np.column_stack([self.gamma * support, np.full(len(support), self.offset)]), np.vstack(
                [x, ones]
            )
        # Centring keeps the digits that expanding the square would cancel.
        centre = support.mean(axis=0)
        support, x = support - centre, x - centre[:, None]
        expanded = np.column_stack([2 * support, -np.ones(len(support)), -(support**2).sum(axis=1)])
        return self.gamma * expanded, np.vstack([x, (x**2).sum(axis=0), ones])

    def _similarities(self, products: Floats) -> Floats:
        if self.kernel == "RadialBasisKernelType":
            return np.exp(products, out=products)
        if self.kernel == "SigmoidKernelType":
            return np.tanh(products, out=products)
        if self.degree == 3:  # the usual one, for which `power` is twenty times slower
            return products * products * products
        return products**self.degree


def _votes(decisions: Floats, *, thresholds: Floats, below: Floats, above: Floats) -> Floats:
    is_below = decisions < thresholds[:, None]
    return masked((below @ is_below + above @ ~is_below) / len(decisions), decisions)
