"""NearestNeighborModel."""

from functools import partial

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.document.xml import Element
from pmmlfi.scoring.builder import Column
from pmmlfi.scoring.context import ModelContext
from pmmlfi.scoring.domain import Domain
from pmmlfi.scoring.faults import causes, masked
from pmmlfi.scoring.markup import column_name
from pmmlfi.scoring.models.comparison import Comparison, by_rank
from pmmlfi.scoring.program import ROW_COUNT, Values
from pmmlfi.scoring.result import Result
from pmmlfi.scoring.transforms.treatments import Treatment

_AVERAGES, _VOTES = ("average", "median", "weightedAverage"), ("majorityVote", "weightedMajorityVote")


def compile_model(context: ModelContext) -> Result:
    model, build = context.element, context.build
    instances = _Instances(context, context.child(model, "TrainingInstances"))
    fields = context.one_or_more(model, "KNNInputs/KNNInput")
    names = [context.text(each, "field") for each in fields]
    columns = [context.features.field(name, each) for name, each in zip(names, fields, strict=True)]
    points = np.array([instances.field(name, each) for name, each in zip(names, fields, strict=True)])
    count = min(int(context.number(model, "numberOfNeighbors")), len(instances.rows))
    if count < 1:
        raise context.invalid(model, "has no neighbours")
    comparison = Comparison.of(context, fields)
    search = partial(comparison.nearest, points, count)
    nearest = build.apply(
        search, *columns, width=2 * count, operations=points.size // 8 + len(instances.rows)
    )

    if id_field := model.get("instanceIdVariable"):
        ids = instances.listed(id_field, "string")
    else:
        ids = [build.symbols.number(str(at + 1)) for at in range(len(instances.rows))]
    ranked = by_rank(build, nearest, ids)
    if context.target.field is None:
        return Result(ranked["entityId"][0], ranked=ranked)
    targets = np.array(instances.listed(context.target.field.name, context.target.type))
    threshold = None if comparison.is_similarity else context.number(model, "threshold", 0.001)
    if context.target.optype == "continuous":
        method = context.choice(model, "continuousScoringMethod", _AVERAGES, "average")
        value = build.apply(_average, nearest, targets=targets, method=method, threshold=threshold)
        return Result(value, ranked=ranked)
    method = context.choice(model, "categoricalScoringMethod", _VOTES, "majorityVote")
    classes = context.target.classes(targets[~np.isnan(targets)].tolist())
    is_class = np.equal.outer(classes, targets)
    votes = build.apply(
        _votes, nearest, width=len(classes), is_class=is_class, method=method, threshold=threshold
    )
    # PMML gives a tie to the class with more training instances, and then to the least.
    labels = [build.symbols.decode(label, context.target.type) for label in classes]
    order = sorted(range(len(classes)), key=lambda at: (-is_class[at].sum(), labels[at]))
    in_order = build.stack([build.pick(votes, at) for at in order])
    winner = context.target.winner([classes[at] for at in order], in_order)
    return Result(winner, classes, votes, ranked=ranked)


class _Instances:
    def __init__(self, context: ModelContext, element: Element) -> None:
        self.context, self.element = context, element
        self.rows = context.table(element)
        self.headers = {}
        for field in element.iterfind("InstanceFields/InstanceField"):
            name = context.text(field, "field")
            self.headers[name] = column_name(field.get("column", name))

    def listed(self, name: str, data_type: str) -> list[float]:
        if name not in self.headers:
            raise self.context.invalid(self.element, f"has no InstanceField for {name!r}")
        texts = (row.get(self.headers[name]) for row in self.rows)
        return [self.context.literal(text, data_type, self.element) if text else np.nan for text in texts]

    def _treated(self, name: str, column: Column) -> Floats:
        """A listed field's values, after the treatments that the rows to score get."""
        values = np.array(self.listed(name, column.type))
        mining_field = self.context.scope.model.mining_fields.get(name)
        if mining_field is None:
            return values
        treatment = Treatment.of(self.context, mining_field, column.domain or Domain(), column.type)
        treated = treatment(values)
        return np.where(causes(treated) > 0, values, treated)

    def field(self, name: str, element: Element) -> Floats:
        """A field's values for the instances. One that the table lacks is derived from those it has."""
        context, program = self.context, self.context.build.program
        wanted = context.column(name, element)
        if name in self.headers:
            return self._treated(name, wanted)
        known = Values(context.build.symbols, {ROW_COUNT: np.zeros(len(self.rows))})
        for each in self.headers:
            if each not in context.scope.model.targets and context.scope.lookup(each):
                column: Column = context.column(each, element)
                known[column.slot] = self._treated(each, column)
        plan = program.plan([wanted.slot], known)
        if any(slot not in known and program.steps[slot].function is None for slot in plan):
            raise context.invalid(self.element, f"lacks a field that {name!r} is derived from")
        return program.evaluate(plan, known)[wanted.slot]


def _neighbours(nearest: Floats, method: str, threshold: float | None) -> tuple[np.ndarray, Floats]:
    """Each row's neighbours and their shares of the say."""
    positions, nearness = np.split(nearest, 2)
    weights = np.ones_like(nearness)
    if method.startswith("weighted"):
        weights = nearness if threshold is None else 1 / (nearness + threshold)
        weights = np.where(np.isinf(weights).any(axis=0), np.isinf(weights), weights)
    return np.nan_to_num(positions).astype(np.intp), masked(weights / weights.sum(axis=0), positions)


def _average(nearest: Floats, *, targets: Floats, method: str, threshold: float | None) -> Floats:
    positions, shares = _neighbours(nearest, method, threshold)
    if method == "median":
        return masked(np.median(targets[positions], axis=0), shares)
    return np.asarray((targets[positions] * shares).sum(axis=0))


def _votes(nearest: Floats, *, is_class: np.ndarray, method: str, threshold: float | None) -> Floats:
    positions, shares = _neighbours(nearest, method, threshold)
    return np.asarray((is_class[:, positions] * shares).sum(axis=1))
