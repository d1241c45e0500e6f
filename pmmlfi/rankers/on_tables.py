"""The paper's rankers on a Keras network and a table: the user's own, or one trained on the table."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from pmmlfi.arrays import Floats
from pmmlfi.document.provenance import Measure
from pmmlfi.errors import DataError, listing
from pmmlfi.importance.measurement import Measurement
from pmmlfi.importance.study import Study
from pmmlfi.lineage.features import Features
from pmmlfi.lineage.matching import Matcher
from pmmlfi.lineage.scope import Scope
from pmmlfi.rankers import methods
from pmmlfi.rankers.encoding import encode_table
from pmmlfi.rankers.on_pmml import SCALED, scales_differ
from pmmlfi.scoring.compiled import CompiledModel
from pmmlfi.scoring.dataset import as_table, read_dataset
from pmmlfi.tables.frames import as_frame
from pmmlfi.tables.source import DataSource
from pmmlfi.tables.table import Table


def rank_network(method: str, study: Study, repeats: int, seed: int) -> Measurement:
    """With a model, the network's columns are matched to its features by name."""
    options, data = study, study.data
    scope = None if study.source is None else study.scope
    model = scope and (lambda: study.model)
    if data is None:
        raise DataError("Give the rows that the network takes, with --data.")
    target = options.target or next(iter(scope.top.model.targets if scope else ()), None)
    if target is None and (method != "weight" or options.network is None):
        raise DataError("Name the target's column with --target.")
    table = as_table(data, [], [*(scope.top.model.inputs if scope else ()), *([target] if target else ())])
    frame = as_frame(table)
    has_truth = target is not None and (
        method != "weight" or options.network is None or table.find(target) is not None
    )
    y = frame.pop(table.header[table.require(str(target))]) if has_truth else None
    settings: dict[str, object] = {
        "rows": len(frame),
        "seed": seed,
        "target": target if has_truth else None,
        "exact": method == "correlation",
    }
    if method in ("permutation", "perturbation", "hybrid"):
        settings |= {"metric": "squared_error", "repeats": repeats}
    if options.network is None:
        return _rank_table(method, frame, y, options, settings)

    from pmmlfi.rankers.loading import load_network

    network = load_network(options.network)
    names = _column_names(network, frame, options)
    features = _matched(names, scope) if scope else dict(zip(names, names, strict=True))
    x = _columns(features, table, frame, model)
    is_scaled = method in ("weight", "hybrid") and _is_mixed(x)
    measures = _measured(
        method, network, x, y, settings, [features[name] for name in names], is_scaled=is_scaled
    )
    settings |= {
        "network": str(options.network).replace("\\", "/").rpartition("/")[2],
        "assumed": SCALED if is_scaled else None,
    }
    if scope is None:
        return Measurement(measures, "feature", details=settings)
    lineage = Features(scope)
    fields_of = {name: lineage.inputs(name) or [] for name in features.values()}
    return Measurement(measures, "feature", fields_of, settings)


def _rank_table(
    method: str, frame: pd.DataFrame, y: Any, options: Study, settings: dict[str, object]
) -> Measurement:
    table, network = encode_table(frame, y), None
    if method != "correlation":
        from pmmlfi.rankers.training import train_network

        trained = train_network(table.x, table.truth, seed=settings["seed"], progress=options.pace.progress)
        network = trained.network
        assumed = (
            f"This ranks a network trained on the table, with R² = {trained.fidelity:.3f} on held-out rows."
        )
        settings |= {"fidelity": trained.fidelity, "assumed": assumed}
    measures = _measured(method, network, table.x, table.truth, settings, table.names)
    fields_of = {name: [source] for name, source in zip(table.names, table.sources, strict=True)}
    return Measurement(measures, "feature", fields_of, settings)


def _measured(
    method: str,
    network: Any,
    x: Any,
    y: Any,
    settings: Mapping[str, Any],
    names: Sequence[str],
    *,
    is_scaled: bool = False,
) -> list[Measure]:
    if method == "permutation":
        from pmmlfi.rankers.shuffling import Shuffler

        shuffler = Shuffler(network, x, y)
        runs: Floats = np.array(
            [shuffler.measure(1, settings["seed"] + at).increases for at in range(settings["repeats"])]
        )
        return [
            Measure(name, float(each.mean()), float(each.std()))
            for name, each in zip(names, runs.T, strict=True)
        ]
    if method == "correlation":
        scores = methods.correlation(x, y)
    elif method == "weight":
        scores = methods.weight(network, x if is_scaled else None)
    elif method == "perturbation":
        scores = methods.perturbation(network, x, y, settings["seed"], repeats=settings["repeats"])
    else:
        scores = methods.hybrid(
            network, x, y, settings["seed"], repeats=settings["repeats"], scaled=is_scaled
        )
    return [Measure(*each) for each in zip(names, scores.tolist(), strict=True)]


def _column_names(network: Any, frame: pd.DataFrame, options: Study) -> list[str]:
    """Those given, else the network's own, else the table's columns in their order."""
    from pmmlfi.rankers.loading import input_names
    from pmmlfi.tables.importances import read_names

    width = sum(
        int(np.prod([size or 1 for size in each.shape[1:]]))
        for each in getattr(network, "inputs", None) or ()
    )
    file = DataSource.of(options.data).names
    given = [name for name, _ in read_names(file, width)] if file else None
    names = given or input_names(network) or list(frame.columns)
    if width and width != len(names):
        raise DataError(
            f"{options.network}: takes {width} columns, but there are {len(names)}: {listing(names)}. "
            "Name the network's columns, in its order, with --names FILE."
        )
    return names


def _matched(names: Sequence[str], scope: Scope) -> dict[str, str]:
    matcher, found = Matcher(Features(scope)), {}
    for name, spelled in zip(names, matcher.counted_from_one(names), strict=True):
        feature = matcher.match(spelled)
        if feature is None or matcher.features.inputs(feature) is None:
            raise DataError(
                f"{scope.model.label}: has no feature for the network's column "
                f"{name!r}.{matcher.suggest(name)}"
            )
        found[name] = feature
    return found


def _columns(
    features: Mapping[str, str], table: Table, frame: pd.DataFrame, model: Callable[[], CompiledModel] | None
) -> pd.DataFrame:
    """Each of the network's columns from the table, or else as the model derives it."""
    absent = {name: feature for name, feature in features.items() if table.find(name, features) is None}
    derived = _derived(model(), absent, table, frame) if absent and model else pd.DataFrame()
    return pd.DataFrame(
        {
            name: derived[name] if name in derived else frame[table.header[table.require(name, features)]]
            for name in features
        }
    )


def _derived(
    model: CompiledModel, features: Mapping[str, str], table: Table, frame: pd.DataFrame
) -> pd.DataFrame:
    known = model.feature_values
    columns = {name: known[feature] for name, feature in features.items() if feature in known}
    dataset = read_dataset(model, table)
    return dataset.frame_of(columns, dataset.rows(frame.index.to_numpy())).set_axis(frame.index)


def _is_mixed(x: pd.DataFrame) -> bool:
    return scales_differ(x.select_dtypes(["number", "bool"]).to_numpy(np.float64, na_value=np.nan))
