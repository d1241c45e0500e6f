"""ClusteringModel."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from pmmlfi.document.xml import Element
from pmmlfi.scoring.builder import Column
from pmmlfi.scoring.context import ModelContext
from pmmlfi.scoring.markup import array_items
from pmmlfi.scoring.models.comparison import Comparison, by_rank
from pmmlfi.scoring.result import Result
from pmmlfi.scoring.transforms.expressions import named_input


def compile_model(context: ModelContext) -> Result:
    model, build = context.element, context.build
    context.choice(model, "modelClass", ("centerBased",))
    fields = [each for each in model.iterfind("ClusteringField") if context.flag(each, "isCenterField", True)]
    clusters = model.findall("Cluster")
    if not (fields and clusters):
        raise context.invalid(model, "has no ClusteringField or no Cluster")
    columns = _coordinates(context, fields)
    centres = np.zeros((len(clusters), len(fields)))
    for centre, cluster in zip(centres, clusters, strict=True):
        texts = array_items(context.child(cluster, "Array"))
        if len(texts) != len(fields):
            raise context.invalid(cluster, f"has {len(texts)} coordinates for {len(fields)} fields")
        types = ("string" if column.type == "string" else "double" for column in columns)
        centre[:] = [context.literal(text, each, cluster) for text, each in zip(texts, types, strict=True)]

    comparison, count = Comparison.of(context, fields), len(clusters)
    centres = np.ascontiguousarray(centres.T)
    nearest = build.apply(
        partial(comparison.nearest, centres, count), *columns, width=2 * count, operations=centres.size // 4
    )
    names = [each.get("id") or str(number) for number, each in enumerate(clusters, 1)]
    ids = [build.symbols.number(name) for name in names]
    labels = [each.get("name") or name for each, name in zip(clusters, names, strict=True)]
    label_at = {float(at): build.symbols.number(label) for at, label in enumerate(labels)}
    ranked = by_rank(build, nearest, ids)
    ranked["predictedDisplayValue"] = [build.lookup(build.pick(nearest, 0), label_at, "string")]
    every = build.apply(partial(comparison.to, centres), build.stack(columns), width=count)
    affinities = {name: build.pick(every, at) for at, name in enumerate(names)}
    return Result(ranked["entityId"][0], ids, ranked=ranked, affinities=affinities)


def _coordinates(context: ModelContext, fields: Sequence[Element]) -> list[Column]:
    """A row's place among the centres. Up to PMML 3.1, CenterFields can derive it from the fields."""
    holder = context.element.find("CenterFields")
    if holder is None:
        return [context.features.field(context.text(each, "field"), each) for each in fields]
    derived = holder.findall("DerivedField")
    if len(derived) != len(fields):
        raise context.unsupported(holder, f" with {len(derived)} fields for {len(fields)} ClusteringFields")
    return [context.features.add(*named_input(context, each)) for each in derived]
