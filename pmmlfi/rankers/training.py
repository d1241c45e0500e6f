"""The paper's network, trained to fit a table or to mimic another model."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from pmmlfi.arrays import Floats, Ints, Progress
from pmmlfi.errors import DataError
from pmmlfi.importance.shuffling.shuffles import draw_shuffles
from pmmlfi.rankers.backend import keras, tf
from pmmlfi.rankers.formulas import squared_error, standard_deviations
from pmmlfi.rankers.inputs import Network

HIDDEN_UNITS = (200, 100, 50, 25)
LEARNING_RATE = 0.01
# Without decay an unused column keeps its random first weights, and weight ranking reads them as importance.
WEIGHT_DECAY = 0.1
FEWEST_ROWS = 20
HELD_OUT_PART, MOST_HELD_OUT = 0.2, 10_000
# A round is about an epoch, and ends with a look at the held-out rows.
MOST_ROUNDS, STALE_ROUNDS_TO_SLOW, STALE_ROUNDS_TO_STOP = 150, 4, 12
SMALLEST_GAIN = 1e-4  # in R²


@dataclass(frozen=True)
class TrainedNetwork:
    network: Network  # predicts in the units of the truth
    fidelity: float  # R² on the held-out rows, with the outputs pooled


def paper_network(columns: int, outputs: int, seed: int) -> Network:
    """The untrained 200-100-50-25 ReLU network. No global random state is read or changed."""
    widths = (*HIDDEN_UNITS, outputs)
    activations = ["relu"] * len(HIDDEN_UNITS) + ["linear"]
    seeds = np.random.default_rng(seed).integers(2**31, size=len(widths)).tolist()
    layers = [
        keras.layers.Dense(units, activation, kernel_initializer=keras.initializers.GlorotUniform(layer_seed))
        for units, activation, layer_seed in zip(widths, activations, seeds, strict=True)
    ]
    return keras.Sequential([keras.Input((columns,)), *layers])


def train_network(x: Floats, truth: Floats, *, seed: int, progress: Progress | None = None) -> TrainedNetwork:
    """Fit standardised x to a truth of [rows, outputs], keeping the weights that do best on held-out rows."""
    _check(x, truth)
    order = draw_shuffles(len(x), 1, seed)[0]
    held_out, training = np.split(order, [min(int(len(x) * HELD_OUT_PART), MOST_HELD_OUT)])
    if not standard_deviations(truth[held_out]).any():
        raise DataError("The target is the same in all held-out rows, so a network's fit cannot be measured.")
    # One spread for all outputs keeps their errors in proportion.
    centre, spread = truth.mean(axis=0), np.sqrt(truth.var(axis=0).mean())
    target = (truth - centre) / spread

    network = paper_network(x.shape[1], truth.shape[1], seed)
    first, last = network.layers[0], network.layers[-1]
    first.kernel.assign(first.kernel.numpy() * (standard_deviations(x) > 0)[:, None])
    optimizer = keras.optimizers.Adam(LEARNING_RATE, weight_decay=WEIGHT_DECAY)
    train_round = _round_trainer(network, optimizer, x, target, held_out)

    batch_size = int(np.clip(len(training) // 64, 32, 256))
    steps = int(np.clip(len(training) // batch_size, 20, 200))
    generator = np.random.default_rng(seed)
    variance = target[held_out].var(axis=0).mean()
    fidelity, best_weights, stale = -np.inf, network.get_weights(), 0
    for done in range(1, MOST_ROUNDS + 1):
        predicted = train_round(np.resize(generator.permutation(training), (steps, batch_size)))
        r_squared = 1 - squared_error(target[held_out], predicted).mean() / variance
        stale = 0 if r_squared > fidelity + SMALLEST_GAIN else stale + 1
        if r_squared > fidelity:
            fidelity, best_weights = r_squared, network.get_weights()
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
    return TrainedNetwork(network, float(fidelity))


def _check(x: Floats, truth: Floats) -> None:
    if x.ndim != 2 or truth.ndim != 2 or len(x) != len(truth) or not x.shape[1]:
        raise DataError(
            f"Training needs [rows, columns] and [rows, outputs], not {x.shape} and {truth.shape}."
        )
    if len(x) < FEWEST_ROWS:
        raise DataError(f"Training a network needs at least {FEWEST_ROWS} rows, and there are {len(x)}.")
    if not (np.isfinite(x).all() and np.isfinite(truth).all()):
        raise DataError("The rows to train on have missing or infinite values.")


def _round_trainer(
    network: Network, optimizer: Any, x: Floats, target: Floats, held_out: Ints
) -> Callable[[Ints], Floats]:
    """A function that trains on [steps, batch size] row numbers, then predicts the held-out rows.

    A round is one call into TensorFlow, which avoids the cost that `fit` adds to every step.
    """
    weights = network.trainable_variables
    optimizer.build(weights)

    def run(x: Any, target: Any, batches: Any) -> Any:
        def step(index: Any) -> list[Any]:
            with tf.GradientTape() as tape:
                errors = network(tf.gather(x, batches[index])) - tf.gather(target, batches[index])
                loss = tf.reduce_mean(tf.square(errors))
            optimizer.apply(tape.gradient(loss, weights), weights)
            return [index + 1]

        tf.while_loop(lambda index: index < batches.shape[0], step, [0], parallel_iterations=1)
        return network(tf.gather(x, held_out))

    compiled = tf.function(run, autograph=False)
    tensors = tf.constant(x, tf.float32), tf.constant(target, tf.float32)
    return lambda batches: compiled(*tensors, tf.constant(batches)).numpy()
