"""Shapley values of any model, estimated by sampling.

Each draw starts from a background row and swaps in the row's own values one field at a time, in a random
order and in its reverse. The steps add up to the prediction, so the estimate does too.
"""

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.errors import DataError
from pmmlfi.importance.additive import Outputs
from pmmlfi.importance.sample import Sample
from pmmlfi.scoring.program import ROW_COUNT, Rows, Values
from pmmlfi.threads import CELLS_PER_CHUNK

_FEWEST_SAMPLES, _MOST_SAMPLES, _AFFORDABLE_CELLS = 64, 4096, 2**29


class Sampler:
    def __init__(
        self, background: Sample, outputs: Outputs, rows: int, samples: int | None, seed: int
    ) -> None:
        model = background.model
        self.program, self.outputs = model.program, outputs
        self.slots = [column.slot for column in model.fields.values()]
        self.plan = self.program.plan((part.slot for part in outputs.parts), set(self.slots))
        self.labels = np.array(outputs.classes)[:, None] if outputs.are_labels else None
        fields = len(self.slots)
        self.cells_per_pair = 2 * (fields + 1) * sum(self.program.steps[slot].width for slot in self.plan)
        if samples is None:  # small jobs can afford to be precise
            samples = int(
                np.clip(2 * _AFFORDABLE_CELLS // (rows * self.cells_per_pair), _FEWEST_SAMPLES, _MOST_SAMPLES)
            )
        if samples < 4 or seed < 0:
            raise DataError(f"Samples must be 4 or more and the seed 0 or more, not {samples} and {seed}.")
        generator = np.random.default_rng(seed)
        donors = _spread_over(background.weights_at(slice(None)), samples // 2, generator)
        self.pairs = len(donors)
        self.donated = np.array(self.program.run(self.slots, background.rows.keeping(donors))).reshape(
            fields, -1
        )
        # When each field's turn comes, in [pairs, 2, fields].
        turns = generator.permuted(np.tile(np.arange(fields), (self.pairs, 1)), axis=1)
        self.turns = np.stack([turns, fields - 1 - turns], axis=1)

    def explain(self, rows: Rows) -> tuple[Floats, Floats, Floats]:
        """Contributions and standard errors in [outputs, fields, rows], and [outputs, rows] of bases."""
        sources = self.program.plan([*self.slots, *(slot for slot in self.plan if slot in rows.columns)])
        own = self.program.evaluate_on(sources, rows)
        size = max(1, CELLS_PER_CHUNK // (self.cells_per_pair * len(rows.selected)))
        sums, squares, bases = (np.zeros(1) for _ in range(3))
        for start in range(0, self.pairs, size):
            steps, first = self._steps(own, slice(start, start + size))
            sums, squares, bases = (
                sums + steps.sum(axis=1),
                squares + (steps**2).sum(axis=1),
                bases + first.sum(axis=1),
            )
        means = sums / self.pairs
        return (
            means,
            np.sqrt(np.maximum(squares / self.pairs - means**2, 0) / (self.pairs - 1)),
            bases / self.pairs,
        )

    def _steps(self, own: Values, pairs: slice) -> tuple[Floats, Floats]:
        """What each field adds in [outputs, pairs, fields, rows], and where each pair starts."""
        turns, rows = self.turns[pairs], len(own[ROW_COUNT])
        shape = (len(turns), 2, len(self.slots) + 1, rows)
        is_swapped = turns[:, :, None, :] < np.arange(shape[2])[:, None]
        unswapped = (own.keys() & self.plan).difference(self.slots)
        values = {slot: np.broadcast_to(own[slot], shape).ravel() for slot in unswapped}
        for at, slot in enumerate(self.slots):
            values[slot] = np.where(
                is_swapped[..., at, None], own[slot], self.donated[at, pairs, None, None, None]
            ).ravel()
        values = self.program.evaluate(self.plan, Values(own.symbols, values))
        predicted = np.array([part.read(values[part.slot]) for part in self.outputs.parts])
        if self.labels is not None:
            predicted = np.where(np.isnan(predicted), np.nan, predicted == self.labels)
        predicted = predicted.reshape(-1, *shape)
        if not np.isfinite(predicted).all():  # a mix that cannot be scored keeps the last value that could
            for step in range(1, shape[2]):
                here = predicted[..., step, :]
                np.copyto(here, predicted[..., step - 1, :], where=~np.isfinite(here))
        by_field = np.take_along_axis(np.diff(predicted, axis=3), turns[None, ..., None], axis=3)
        return by_field.mean(axis=2), predicted[:, :, 0, 0]


def _spread_over(weights: Floats, count: int, generator: np.random.Generator) -> np.ndarray:
    """Rows drawn as evenly as their weights allow. A small background is used a whole number of times."""
    count -= count % len(weights) if count > len(weights) > 1 else 0
    order = generator.permutation(len(weights))
    marks = (np.arange(count) + 0.5) / count * weights.sum()
    return np.asarray(generator.permutation(order[np.searchsorted(weights[order].cumsum(), marks)]))
