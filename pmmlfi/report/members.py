"""The heat map of an ensemble: how much each member relies on each field."""

from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from pmmlfi.arrays import Floats
from pmmlfi.document.stated import shares
from pmmlfi.errors import UnsupportedError
from pmmlfi.importance.study import Study
from pmmlfi.lineage.features import split_equally
from pmmlfi.lineage.queries import by_source
from pmmlfi.methods.structure import Splits
from pmmlfi.plots.figures import shortened

MOST_FIELDS, MOST_TICKS = 50, 10


class MemberShares(NamedTuple):
    basis: str
    members: list[str]
    fields: list[str]  # the most important first
    shares: Floats  # [fields, members]


def member_shares(study: Study) -> MemberShares:
    """What the members state; else, for trees, their split counts."""
    members = [each for each in study.scope.walk() if each.parent and not each.members]
    basis = "stated importance"
    values = {each.model.path: by_source(each) for each in members if each.model.states_importances}
    if not values and (trees := [each for each in members if each.model.kind == "TreeModel"]):
        basis = "splits"
        # With the study's rows, its trees are not read again.
        per_tree = Splits().per_tree(study)
        for tree in trees:
            counts = per_tree.measurement(tree)
            by_field = split_equally((each[:2] for each in counts.measures), counts.fields_behind)
            values[tree.model.path] = split_equally(by_field.items(), tree.source_names)
    fields = list(dict.fromkeys(name for each in values.values() for name in each if each[name] > 0))
    if not fields:
        raise UnsupportedError("The members state no importances, and have no splits to count.")
    table = np.array([shares(each.get(name, 0.0) for name in fields) for each in values.values()]).T
    order = np.argsort(-table.mean(axis=1), kind="stable")
    return MemberShares(basis, list(values), [fields[at] for at in order], table[order])


def heat_map(found: MemberShares) -> Figure:
    shown = found.shares[:MOST_FIELDS]
    figure = Figure(figsize=(7, max(1 + 0.16 * len(shown), 2.6)), layout="constrained")
    axes = figure.add_subplot()
    # A few members that hold one field alone would otherwise wash out all the rest.
    top = float(np.quantile(shown[shown > 0], 0.99))
    image = axes.imshow(shown, aspect="auto", cmap="Blues", vmin=0, vmax=top, interpolation="none")
    labels = list(map(shortened, found.fields[:MOST_FIELDS]))
    axes.set_yticks(range(len(shown)), labels, parse_math=False, fontsize=8)
    ticks = np.unique(np.linspace(0, len(found.members) - 1, MOST_TICKS).round().astype(int))
    axes.set_xticks(ticks, [found.members[at] for at in ticks], fontsize=8)
    axes.set_xlabel("member")
    label = f"share of its {found.basis}"
    figure.colorbar(image, aspect=40, format=lambda share, _: f"{share:.0%}", label=label, extend="max")
    return figure
