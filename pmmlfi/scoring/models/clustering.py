"""ClusteringModel."""

from functools import partial

import numpy as np

from pmmlfi.scoring.markup import array_items
from pmmlfi.scoring.models.comparison import Comparison, by_rank
from pmmlfi.scoring.result import Result
from pmmlfi.scoring.site import Site


def compile_model(site: Site) -> Result:
    model, build = site.element, site.build
    site.choice(model, "modelClass", ("centerBased",))
    fields = [each for each in model.iterfind("ClusteringField") if site.flag(each, "isCenterField", True)]
    clusters = model.findall("Cluster")
    if not (fields and clusters):
        raise site.invalid(model, "has no ClusteringField or no Cluster")
    columns = [site.feature(site.text(each, "field"), each) for each in fields]
    centres = np.zeros((len(clusters), len(fields)))
    for centre, cluster in zip(centres, clusters, strict=True):
        texts = array_items(site.child(cluster, "Array"))
        if len(texts) != len(fields):
            raise site.invalid(cluster, f"has {len(texts)} coordinates for {len(fields)} fields")
        types = ("string" if column.type == "string" else "double" for column in columns)
        centre[:] = [site.literal(text, each, cluster) for text, each in zip(texts, types, strict=True)]

    comparison, count = Comparison.of(site, fields), len(clusters)
    nearest = build.apply(partial(comparison.nearest, centres, count), *columns, width=2 * count)
    names = [each.get("id") or str(number) for number, each in enumerate(clusters, 1)]
    ids = [build.symbols.number(name) for name in names]
    labels = [
        build.symbols.number(each.get("name") or name) for each, name in zip(clusters, names, strict=True)
    ]
    ranked = by_rank(build, nearest, ids)
    ranked["predictedDisplayValue"] = [
        build.lookup(build.pick(nearest, 0), dict(enumerate(labels)), "string")
    ]
    every = build.apply(partial(comparison.to, centres), build.stack(columns), width=count)
    affinities = {name: build.pick(every, at) for at, name in enumerate(names)}
    return Result(ranked["entityId"][0], ids, ranked=ranked, affinities=affinities)
