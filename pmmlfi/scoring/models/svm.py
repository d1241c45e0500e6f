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
    machines = context.one_or_more(model, "SupportVectorMachine")
    decisions = _decisions(context, machines)
    if not context.target.is_classifier:
        return Result(context.rounded(build.pick(decisions, 0)))

    first = [context.target.label_in(each, "targetCategory") for each in machines]
    largest_wins = context.flag(model, "maxWins")
    is_pairwise = machines[0].get("alternateTargetCategory") is not None
    others = [each for each in context.target.classes() if each not in first]
    if is_pairwise:
        second = [context.target.label_in(each, "alternateTargetCategory") for each in machines]
    elif (alternate := model.get("alternateBinaryTargetCategory")) is not None:
        second = [context.target.label(alternate, model)] * len(first)
    elif len(machines) > 1:  # one class against the rest
        scores = build.rescale(decisions, 1 if largest_wins else -1)
        return Result(context.target.winner(first, scores), first)
    elif len(others) == 1:
        second = others
    else:
        raise context.invalid(machines[0], "is the only one, and does not say what its other class is")
    classes = context.target.classes([*first, *second])
    usual = context.number(model, "threshold", 0.0)
    thresholds = np.array([context.number(each, "threshold", usual) for each in machines])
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
    fields = children(context.child(model, "VectorDictionary/VectorFields"))
    columns = [_input(context, each) for each in fields]
    kernel = next(model.iterchildren(*_KERNELS), None)
    if kernel is None or not columns:
        raise context.invalid(model, "has no kernel type or no VectorFields")
    tables = [context.child(each, "Coefficients") for each in machines]
    intercepts = np.array([context.number(table, "absoluteValue", 0.0) for table in tables])
    support, weights = _support_vectors(context, machines, len(columns))
    if kernel.tag == "LinearKernelType":
        return build.linear(columns, weights @ support, intercepts)
    gamma, offset, degree = (context.number(kernel, name, 1.0) for name in ("gamma", "coef0", "degree"))
    function = _Machines(str(kernel.tag), gamma, offset, degree, support, weights, intercepts)
    operations = support.size // 16 + 2 * len(support)
    return build.apply(function, *columns, width=len(machines), operations=operations)


def _support_vectors(context: ModelContext, machines: Sequence[Element], size: int) -> tuple[Floats, Floats]:
    """[vectors, fields], and their weights in [machines, vectors]. Plain coefficients weigh unit vectors."""
    model, forms = context.element, ("SupportVectors", "Coefficients")
    is_plain = context.choice(model, "svmRepresentation", forms, "SupportVectors") == "Coefficients"
    if is_plain:
        vectors: dict[str, Floats] = {str(at): unit for at, unit in enumerate(np.eye(size))}
    else:
        instances = model.iterfind("VectorDictionary/VectorInstance")
        vectors = {context.text(each, "id"): context.numbers(each, size) for each in instances}
    position = {name: at for at, name in enumerate(vectors)}
    weights = np.zeros((len(machines), len(vectors)))
    for row, machine in zip(weights, machines, strict=True):
        values = [context.number(each, "value", 0.0) for each in machine.iterfind("Coefficients/Coefficient")]
        own = machine.iterfind("SupportVectors/SupportVector")
        names = list(vectors) if is_plain else [context.text(each, "vectorId") for each in own]
        if len(names) != len(values) or not position.keys() >= set(names):
            raise context.invalid(machine, "has coefficients that do not match its support vectors")
        np.add.at(row, [position[name] for name in names], values)
    return np.array(list(vectors.values())).reshape(-1, size), weights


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
            offsets = np.full(len(support), self.offset)
            return np.column_stack([self.gamma * support, offsets]), np.vstack([x, ones])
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
