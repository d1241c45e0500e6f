"""The paper's network, trained to fit a table or to mimic another model."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from pmmlfi.arrays import Floats, Ints, Progress
from pmmlfi.errors import DataError
from pmmlfi.importance.losses.formulas import squared_error
from pmmlfi.importance.shuffling.shuffles import draw_shuffles
from pmmlfi.networks.backend import keras, tf
from pmmlfi.networks.inputs import Network
from pmmlfi.networks.matrices import Matrix, dense, means, standard_deviations
from pmmlfi.networks.outputs import probability_link

HIDDEN_UNITS = (200, 100, 50, 25)
LEARNING_RATE = 0.01
# Without decay an unused column keeps its random first weights, and weight ranking reads them as importance.
WEIGHT_DECAY = 0.1
FEWEST_ROWS = 20
HELD_OUT_PART, MOST_HELD_OUT = 0.2, 10_000
# A round is about an epoch, and ends with a look at the held-out rows.
MOST_ROUNDS, STALE_ROUNDS_TO_SLOW, STALE_ROUNDS_TO_STOP = 150, 4, 12
SMALLEST_GAIN = 1e-4  # in R²
BEYOND_CHANCE = 1.645  # standard errors


@dataclass(frozen=True)
class TrainedNetwork:
    network: Network  # gives logits, or predicts in the units of the truth
    fidelity: float  # R² on the held-out rows, with the outputs pooled
    has_skill: bool  # whether it beats a constant on those rows by more than chance would


def paper_network(columns: int, outputs: int, seed: int) -> Network:
    """The untrained 200-100-50-25 ReLU network. No global random state is read or changed."""
    widths = (*HIDDEN_UNITS, outputs)
    activations = ["relu"] * len(HIDDEN_UNITS) + ["linear"]
    seeds = np.random.default_rng(seed).integers(2**31, size=len(widths)).tolist()
    layers = [
        keras.layers.Dense(units, activation, kernel_initializer=keras.initializers.GlorotUniform(layer_seed))
        for units, activation, layer_seed in zip(widths, activations, seeds, strict=True)
    ]
    return keras.Sequential([keras.Input((columns,)), *layers], name="network")


def split_rows(rows: int, seed: int) -> tuple[Ints, Ints]:
    """The rows that are held out, and those that are trained on."""
    order, count = draw_shuffles(rows, 1, seed)[0], min(int(rows * HELD_OUT_PART), MOST_HELD_OUT)
    return order[:count], order[count:]


def train_network(
    x: Matrix,
    truth: Floats,
    *,
    seed: int,
    weights: Floats | None = None,
    are_classes: bool = False,
    progress: Progress | None = None,
) -> TrainedNetwork:
    """Fit standardised x to a truth of [rows, outputs], keeping the weights that do best on held-out rows.

    With `are_classes`, the network gives logits, so that it can be saved as a classifier.
    """
    _check(x, truth)
    weights = np.ones(len(truth)) if weights is None else weights / weights.mean()
    held_out, training = split_rows(len(truth), seed)
    if not standard_deviations(truth[held_out]).any():
        raise DataError("The target is the same in all held-out rows, so a network's fit cannot be measured.")
    # One spread for all outputs keeps their errors in proportion.
    centre, spread = truth.mean(axis=0), np.sqrt(truth.var(axis=0).mean())
    if are_classes:
        centre, spread = np.zeros_like(centre), 1.0
    target = (truth - centre) / spread

    network = paper_network(x.shape[1], truth.shape[1], seed)
    network.compile(None, _loss(truth.shape[1], are_classes))
    link = probability_link(network, [truth.shape[1]])
    first, last = network.layers[0], network.layers[-1]
    first.kernel.assign(first.kernel.numpy() * (standard_deviations(x) > 0)[:, None])
    optimizer = keras.optimizers.Adam(LEARNING_RATE, weight_decay=WEIGHT_DECAY)
    train_round = _round_trainer(network, optimizer, x, target, weights, held_out)

    batch_size = int(np.clip(len(training) // 64, 32, 256))
    steps = int(np.clip(len(training) // batch_size, 20, 200))
    generator = np.random.default_rng(seed)
    held_target, held_weights = target[held_out], weights[held_out]
    of_constant = held_weights * squared_error(held_target.T, means(held_target, held_weights)[:, None])
    fidelity, best_weights, stale = -np.inf, network.get_weights(), 0
    for done in range(1, MOST_ROUNDS + 1):
        predicted = link(train_round(np.resize(generator.permutation(training), (steps, batch_size))))
        gains = of_constant - held_weights * squared_error(held_target.T, predicted.T)
        r_squared = gains.sum() / of_constant.sum()
        stale = 0 if r_squared > fidelity + SMALLEST_GAIN else stale + 1
        if r_squared > fidelity:
            fidelity, best_weights = r_squared, network.get_weights()
            has_skill = gains.sum() > BEYOND_CHANCE * gains.std() * np.sqrt(len(gains))
        if stale == STALE_ROUNDS_TO_STOP:
            break
        if stale and stale % STALE_ROUNDS_TO_SLOW == 0:
            optimizer.learning_rate.assign(optimizer.learning_rate / 2)
        if progress:
            progress(done / MOST_ROUNDS)
    if not np.isfinite(fidelity):
        raise DataError("Training diverged. Check that the columns are standardised.")
    if progress:
        progress(1.0)

    network.set_weights(best_weights)
    last.set_weights([last.kernel.numpy() * spread, last.bias.numpy() * spread + centre])
    return TrainedNetwork(network, float(fidelity), bool(has_skill))


def _loss(outputs: int, are_classes: bool) -> Any:
    if not are_classes:
        return keras.losses.MeanSquaredError()
    kind = keras.losses.BinaryCrossentropy if outputs == 1 else keras.losses.CategoricalCrossentropy
    return kind(from_logits=True)


def _check(x: Matrix, truth: Floats) -> None:
    if x.ndim != 2 or truth.ndim != 2 or x.shape[0] != len(truth) or not x.shape[1]:
        raise DataError(
            f"Training needs [rows, columns] and [rows, outputs], not {x.shape} and {truth.shape}."
        )
    if len(truth) < FEWEST_ROWS:
        raise DataError(f"Training a network needs at least {FEWEST_ROWS} rows, and there are {len(truth)}.")
    if not (np.isfinite(x.sum()) and np.isfinite(truth).all()):
        raise DataError("The rows to train on have missing or infinite values.")


def _round_trainer(
    network: Network, optimizer: Any, x: Matrix, target: Floats, weights: Floats, held_out: Ints
) -> Callable[[Ints], Floats]:
    """A function that trains on [steps, batch size] row numbers, then predicts the held-out rows.

    A round is one call into TensorFlow, which avoids the cost that `fit` adds to every step.
    """
    variables = network.trainable_variables
    optimizer.build(variables)

    def run(x: Any, target: Any, weights: Any, held_out: Any) -> Any:
        def step(index: Any) -> list[Any]:
            with tf.GradientTape() as tape:
                loss = tf.reduce_mean(weights[index] * network.loss.call(target[index], network(x[index])))
            optimizer.apply(tape.gradient(loss, variables), variables)
            return [index + 1]

        tf.while_loop(lambda index: index < x.shape[0], step, [0], parallel_iterations=1)
        return network(held_out)

    compiled = tf.function(run, autograph=False)
    parts = [part.astype(np.float32) for part in (x, target, weights)]
    held_out_x = tf.constant(dense(parts[0][held_out]))

    def train_round(batches: Ints) -> Floats:
        # Only one round's rows are dense at a time.
        rows = (dense(part[batches.ravel()]).reshape(*batches.shape, *part.shape[1:]) for part in parts)
        return np.asarray(compiled(*map(tf.constant, rows), held_out_x)).astype(np.float64)

    return train_round
