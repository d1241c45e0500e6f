"""The paper's rankers on a PMML model: on its own network, or on one trained to mimic it."""

from collections.abc import Sequence

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.document.provenance import Measure
from pmmlfi.errors import DataError, UnsupportedError, listing
from pmmlfi.importance.losses.metrics import choose_metric
from pmmlfi.importance.measurement import Measurement
from pmmlfi.importance.sample import Sample
from pmmlfi.importance.shuffling.loop import shuffle_and_score
from pmmlfi.importance.shuffling.program_engine import ShuffledProgram
from pmmlfi.importance.shuffling.shuffles import draw_shuffles
from pmmlfi.importance.study import Study
from pmmlfi.rankers import formulas
from pmmlfi.rankers.encoding import EncodedTable, encode_table
from pmmlfi.scoring.compiled import CompiledModel

LEAST_FIDELITY = 0.7
# Columns count as sharing a scale while their spreads are within this ratio.
_SAME_SCALE = 1.25
SCALED = "The inputs are on different scales, so each one's weights are multiplied by its standard deviation."


def rank_model(method: str, study: Study, repeats: int, seed: int) -> Measurement:
    model = study.model
    sample = study.sample if method != "weight" else None if study.data is None else study.unlabelled
    names, has_own_network = list(model.feature_columns), model.summary.first_layer is not None
    if not names:
        raise UnsupportedError(f"{model.label}: has no features to rank.")
    settings: dict[str, object] = {
        **(study.details(sample) if sample else {}),
        "exact": method == "correlation",
    }
    if method in ("perturbation", "hybrid"):
        settings |= {"metric": "squared_error"}
    assumed = [study.without_target()] if sample and method != "weight" else []

    if method in ("weight", "hybrid") and has_own_network:
        weights, is_scaled = _own_weights(model, sample, names)
        assumed.append(SCALED if is_scaled else None)
        settings["exact"] = method == "weight"
    elif sample is None:
        raise DataError(
            f"{model.label}: is no neural network, so one must be trained to mimic it. Give rows with --data."
        )
    elif method in ("weight", "hybrid"):
        weights, fidelity = _mimic_weights(sample, names, study, seed)
        assumed.append(
            "The weights are those of a network that mimics the model, with R² = "
            f"{fidelity:.3f} on held-out rows."
        )
        settings |= {"fidelity": fidelity}

    if sample is None or method == "weight":
        scores = weights
    elif method == "correlation":
        scores = _correlations(sample, names)
    elif method == "perturbation":
        scores = _perturbations(study, repeats, seed)
    else:
        scores = formulas.hybrid_scores(
            weights, _perturbations(study, repeats, seed), _correlations(sample, names)
        )
    measures = [Measure(*each) for each in zip(names, formulas.normalised(scores).tolist(), strict=True)]
    settings["assumed"] = " ".join(filter(None, assumed)) or None
    return Measurement(measures, "feature", model.summary.fields_of, settings)


def scales_differ(x: Floats) -> bool:
    """Columns of 0 and 1 go with others that are standardised, or scaled to a range of about 1."""
    spreads = formulas.standard_deviations(formulas.median_filled(x))
    is_indicator = np.isin(x, (0, 1)).all(axis=0)
    others = spreads[~is_indicator & (spreads > 0)]
    if not len(others):
        return False
    return bool(
        others.max() > _SAME_SCALE * others.min()
        or (is_indicator.any() and not 0.2 < others.max() < _SAME_SCALE)
    )


def per_source(scores: Floats, sources: Sequence[str], names: Sequence[str]) -> Floats:
    position = {name: at for at, name in enumerate(names)}
    return np.asarray(np.bincount([position[each] for each in sources], scores, len(names)), dtype=np.float64)


def _own_weights(model: CompiledModel, sample: Sample | None, names: Sequence[str]) -> tuple[Floats, bool]:
    layer = model.summary.first_layer
    assert layer is not None
    norms, is_scaled = formulas.weight_norms(layer.weights), False
    if sample is not None:
        x = np.array(model.program.run(layer.slots, sample.rows)).T
        if is_scaled := scales_differ(x):
            norms = norms * formulas.standard_deviations(x)
    elif raw := [name for name in layer.names if not model.summary.scalings.get(name)]:
        raise DataError(
            f"{model.label}: the file does not scale {listing(raw, 4)}, so their weights are in different "
            "units. Give rows to measure their spread on, with --data."
        )
    is_known = np.isin(layer.names, names)  # an input can be another model's output
    return per_source(norms[is_known], np.array(layer.names)[is_known].tolist(), names), is_scaled


def _mimic_weights(sample: Sample, names: Sequence[str], study: Study, seed: int) -> tuple[Floats, float]:
    from pmmlfi.rankers.methods import weight
    from pmmlfi.rankers.training import train_network

    table = _encoded(sample, _predictions(sample))
    mimic = train_network(table.x, table.truth, seed=seed, progress=study.pace.progress)
    if mimic.fidelity < LEAST_FIDELITY:
        raise UnsupportedError(
            f"{sample.model.label}: a network mimics it poorly (fidelity: R² = {mimic.fidelity:.2f} on "
            f"held-out rows, below {LEAST_FIDELITY}), so its weights would not describe the model. Give more "
            "rows, or use permutation."
        )
    return per_source(weight(mimic.network).to_numpy(), table.sources, names), mimic.fidelity


def _correlations(sample: Sample, names: Sequence[str]) -> Floats:
    table = _encoded(sample, _predictions(sample) if sample.truth is None else sample.one_hot(sample.truth))
    return per_source(formulas.absolute_correlations(table.x, table.truth), table.sources, names)


def _perturbations(study: Study, repeats: int, seed: int) -> Floats:
    model = ShuffledProgram(study.sample, features=True)
    groups, metric = {name: [name] for name in model.fields_of}, choose_metric(model.scored, "squared_error")
    donors = draw_shuffles(len(model.scored), repeats, seed)[None]
    shuffled = shuffle_and_score(model, groups, metric, donors, seed, study.pace)
    return np.asarray(np.maximum(shuffled.baseline + shuffled.increases.mean(axis=1), 0))


def _predictions(sample: Sample) -> Floats:
    result = sample.result
    if result.value.type == "string" and not result.classes:
        raise UnsupportedError(f"{sample.model.label}: predicts an id, which the rankers cannot use.")
    (predicted,) = sample.model.program.run([(result.probabilities or result.value).slot], sample.rows)
    return sample.one_hot(predicted) if result.probabilities is None else predicted.T


def _encoded(sample: Sample, truth: Floats) -> EncodedTable:
    return encode_table(sample.dataset.frame_of(sample.model.feature_values, sample.rows), truth)
