"""What the paper's rankers read of a PMML model. The weights are its own, or those of a mimic."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from pmmlfi.arrays import Ints
from pmmlfi.errors import DataError, UnsupportedError, listing
from pmmlfi.importance.losses.metrics import RowMetric, choose_metric
from pmmlfi.importance.losses.scored import Scored, View
from pmmlfi.importance.sample import Sample
from pmmlfi.importance.shuffling.program_engine import ShuffledProgram
from pmmlfi.importance.shuffling.protocol import Engine
from pmmlfi.importance.study import Study
from pmmlfi.networks.encoding import find_encoding, names_rows
from pmmlfi.networks.features import InputWeights
from pmmlfi.networks.matrices import (
    Matrix,
    are_indicators,
    dense,
    means,
    median_filled,
    rescaled,
    side_by_side,
    standard_deviations,
)
from pmmlfi.scoring.sparse import FeatureMatrix
from pmmlfi.threads import chunked

LEAST_FIDELITY = 0.7


@dataclass(frozen=True, eq=False)
class RankableProgram:
    """A study's model, with its features as the inputs. `sample` is None where there are no rows."""

    study: Study
    sample: Sample | None
    seed: int
    splits_text: bool  # into its terms; else it is one input

    @cached_property
    def fields_of(self) -> Mapping[str, Sequence[str]]:
        return {name: self.study.model.summary.fields_of[own[0]] for name, own in self._features.items()}

    @cached_property
    def _features(self) -> Mapping[str, Sequence[str]]:
        """Those of each input."""
        model, found = self.study.model, dict[str, list[str]]()
        if not model.feature_columns:
            raise UnsupportedError(f"{model.label}: has no features to rank.")
        texts = {each.name for each in model.inputs if each.is_text and not self.splits_text}
        for name in model.feature_columns:
            fields = model.summary.fields_of[name]
            is_term = len(fields) == 1 and fields[0] in texts
            found.setdefault(fields[0] if is_term else name, []).append(name)
        return found

    @cached_property
    def _position(self) -> Mapping[str, int]:
        """Of each feature's input."""
        return {name: at for at, own in enumerate(self._features.values()) for name in own}

    @property
    def scored(self) -> Scored:
        return self._rows.scored

    @cached_property
    def squared_error(self) -> RowMetric:
        if self.scored.labels is not None and not self.scored.classes:
            raise UnsupportedError(f"{self.study.label}: predicts an id, which the rankers cannot use.")
        metric = choose_metric(self.scored, "squared_error")
        assert isinstance(metric, RowMetric)
        return metric

    def engine(self, view: View, groups: Sequence[Sequence[str]], repeats: int) -> Engine:
        shuffled = ShuffledProgram(self._rows, features=True, jobs=self.study.pace.jobs)
        features = [[each for name in group for each in self._features[name]] for group in groups]
        return shuffled.engine(view, features, repeats)

    def numbers(self) -> tuple[Matrix, Ints]:
        return self._numbers

    def input_weights(self) -> tuple[InputWeights, Ints]:
        model, position = self.study.model, self._position
        if (layer := model.summary.first_layer) is None:
            return self._mimics_weights()
        # An input can be another model's output, which is no feature.
        known = [at for at, name in enumerate(layer.names) if name in position]
        lengths = np.linalg.norm(layer.weights, axis=1)[known]
        owners = np.array([position[layer.names[at]] for at in known])
        if self.sample is not None:
            x = median_filled(self._values([layer.slots[at] for at in known]))
            spreads = standard_deviations(x, self.sample.weights)
            return InputWeights(lengths, spreads, are_indicators(x)), owners
        if raw := [name for name in layer.names if not model.summary.scalings.get(name)]:
            raise DataError(
                f"{model.label}: the file does not scale {listing(raw, 4)}, so their weights are in "
                "different units. Give rows to measure their spread on, with `data=`."
            )
        return InputWeights(lengths), owners

    @property
    def _rows(self) -> Sample:
        if self.sample is None:
            raise DataError(
                f"{self.study.label}: is no neural network, so one must be trained to mimic it. "
                "Give rows with `data=`."
            )
        return self.sample

    @cached_property
    def _numbers(self) -> tuple[Matrix, Ints]:
        """A feature that holds categories, as a tree's can, is one-hot."""
        sample, columns = self._rows, self.study.model.feature_values
        names = [name for name, column in columns.items() if column.type != "string"]
        blocks = [median_filled(self._values([columns[name].slot for name in names]))] if names else []
        strings = {name: column for name, column in columns.items() if column.type == "string"}
        texts = sample.dataset.frame_of(strings, sample.rows)
        texts = texts[[name for name in texts if not names_rows(str(name), texts[name])]]
        if len(texts.columns):
            encoding = find_encoding(texts)
            blocks.append(encoding.apply(texts))
            names += encoding.sources
        if not blocks:
            raise UnsupportedError(f"{self.study.label}: has no features to rank but identifiers.")
        return side_by_side(blocks), np.array([self._position[name] for name in names])

    def _values(self, slots: Sequence[int]) -> Matrix:
        """[rows, slots], sparse where the model reads text."""
        model, rows = self.study.model, self._rows.rows
        if not any(each.is_text for each in model.inputs):
            return np.array(model.program.run(slots, rows, self.study.pace.jobs)).T
        matrix = FeatureMatrix(model.program, slots)
        blocks = [matrix.on(rows, chunk).T for chunk in chunked(len(self._rows), len(matrix.plan))]
        return sparse.csr_array(sparse.vstack(blocks))

    def _mimics_weights(self) -> tuple[InputWeights, Ints]:
        x, owners = self._numbers
        from pmmlfi.networks.training import train_network

        x, scored = _standardised(x), self.scored
        predicted = scored.values if scored.values is not None else scored.one_hot(scored.view("labels"))
        if not len(predicted):
            raise UnsupportedError(f"{self.study.label}: predicts an id, which the rankers cannot use.")
        weights, progress = self._rows.weights, self.study.pace.progress
        mimic = train_network(x, predicted.T, seed=self.seed, weights=weights, progress=progress)
        if mimic.fidelity < LEAST_FIDELITY:
            raise UnsupportedError(
                f"{self.study.label}: a network mimics it poorly (fidelity: R² = {mimic.fidelity:.2f} on "
                f"held-out rows, below {LEAST_FIDELITY}), so its weights would not describe the model. "
                "Give more rows, or use permutation."
            )
        lengths = np.linalg.norm(mimic.network.layers[0].kernel.numpy().astype(np.float64), axis=1)
        return InputWeights(lengths * standard_deviations(x, weights), fidelity=mimic.fidelity), owners


def _standardised(x: Matrix) -> Matrix:
    """Z-scores; but terms, which are mostly 0, stay so and are scaled to at most 1."""
    spreads = standard_deviations(x)
    is_term = sparse.issparse(x) & np.ravel((x != 0).mean(axis=0) < 0.5)
    sizes = np.where(is_term, dense(abs(x).max(axis=0)).ravel(), spreads)
    scale = 1 / np.where(sizes > 0, sizes, np.inf)
    return rescaled(x, scale, np.where(is_term, 0, -means(x) * scale))
