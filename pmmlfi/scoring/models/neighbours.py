"""NearestNeighborModel."""

from functools import partial

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.document.xml import Element
from pmmlfi.scoring.builder import Column
from pmmlfi.scoring.faults import masked
from pmmlfi.scoring.models.comparison import Comparison, by_rank
from pmmlfi.scoring.program import ROW_COUNT
from pmmlfi.scoring.result import Result
from pmmlfi.scoring.site import Site


def compile_model(site: Site) -> Result:
    model, build = site.element, site.build
    instances = _Instances(site, site.child(model, "TrainingInstances"))
    site.child(model, "KNNInputs/KNNInput")
    fields = model.findall("KNNInputs/KNNInput")
    names = [site.text(each, "field") for each in fields]
    columns = [site.feature(name, each) for name, each in zip(names, fields, strict=True)]
    points = np.array([instances.field(name, each) for name, each in zip(names, fields, strict=True)]).T
    count = min(int(site.number(model, "numberOfNeighbors")), len(points))
    if count < 1:
        raise site.invalid(model, "has no neighbours")
    comparison = Comparison.of(site, fields)
    nearest = build.apply(partial(comparison.nearest, points, count), *columns, width=2 * count, heavy=True)

    id_field = model.get("instanceIdVariable")
    ids = (
        instances.listed(id_field, "string")
        if id_field
        else [build.symbols.number(str(n + 1)) for n in range(len(points))]
    )
    ranked = by_rank(build, nearest, ids)
    if site.target is None:
        return Result(ranked["entityId"][0], ranked=ranked)
    targets = np.array(instances.listed(site.target.name, site.target_type))
    threshold = None if comparison.is_similarity else site.number(model, "threshold", 0.001)
    if site.target.element is not None and site.target.element.get("optype") == "continuous":
        method = site.choice(
            model, "continuousScoringMethod", ("average", "median", "weightedAverage"), "average"
        )
        return Result(
            build.apply(_average, nearest, targets=targets, method=method, threshold=threshold), ranked=ranked
        )
    method = site.choice(
        model, "categoricalScoringMethod", ("majorityVote", "weightedMajorityVote"), "majorityVote"
    )
    classes = site.classes(targets[~np.isnan(targets)].tolist())
    is_class = np.equal.outer(classes, targets)
    votes = build.apply(
        _votes, nearest, width=len(classes), is_class=is_class, method=method, threshold=threshold
    )
    # PMML gives a tie to the class with more training instances, and then to the first in lexical order.
    texts = [build.symbols.spell(label, site.target_type) for label in classes]
    order = sorted(range(len(classes)), key=lambda at: (-is_class[at].sum(), texts[at]))
    winner = site.winner([classes[at] for at in order], build.stack([build.pick(votes, at) for at in order]))
    return Result(winner, classes, votes, ranked=ranked)


class _Instances:
    def __init__(self, site: Site, element: Element) -> None:
        self.site, self.element = site, element
        self.rows = site.table(element)
        fields = element.iterfind("InstanceFields/InstanceField")
        self.headers = {
            site.text(each, "field"): each.get("column", each.get("field", "")).rpartition(":")[2]
            for each in fields
        }

    def listed(self, name: str, data_type: str) -> list[float]:
        if name not in self.headers:
            raise self.site.invalid(self.element, f"has no InstanceField for {name!r}")
        texts = (row.get(self.headers[name]) for row in self.rows)
        return [self.site.literal(text, data_type, self.element) if text else np.nan for text in texts]

    def field(self, name: str, element: Element) -> Floats:
        """A field's values for the instances. One that the table lacks is derived from those it has."""
        site, program = self.site, self.site.build.program
        wanted = site.column(name, element)
        if name in self.headers:
            return np.array(self.listed(name, wanted.type))
        known: dict[int, Floats] = {ROW_COUNT: np.zeros(len(self.rows))}
        for each in self.headers:
            if each not in site.scope.model.targets and site.scope.lookup(each):
                column: Column = site.column(each, element)
                known[column.slot] = np.array(self.listed(each, column.type))
        plan = program.plan([wanted.slot], known)
        if any(slot not in known and program.steps[slot].function is None for slot in plan):
            raise site.invalid(self.element, f"lacks a field that {name!r} is derived from")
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
