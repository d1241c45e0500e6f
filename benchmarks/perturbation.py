"""Time the perturbation ranker against a tf.function loop with one forward pass per column.

python benchmarks/perturbation.py
"""

import argparse
import os
import sys

import numpy as np
from scipy import sparse
from timing import Comparison, Timing, print_table, time_call, time_process

from pmmlfi import rankers
from pmmlfi.importance.shuffling.shuffles import draw_shuffles
from pmmlfi.networks.backend import tf
from pmmlfi.networks.training import paper_network

# The whole loop over the n-grams would take most of an hour, so this many columns are timed.
SAMPLED_COLUMNS = 20
# Of the range of the loop's shares. Against the shares themselves, the common baseline would hide a fault.
TOLERANCE = 1e-3


def dense_case(width):
    x = np.random.default_rng(0).normal(size=(2000, width)).astype(np.float32)
    return paper_network(width, 1, seed=0), x, x[:, :5].sum(axis=1)


def ngram_case():
    generator = np.random.default_rng(0)
    x = sparse.random_array((5000, 20_000), density=0.002, format="csr", dtype=np.float32, rng=generator)
    x.data = np.ceil(x.data * 3)
    return paper_network(20_000, 1, seed=0), x, generator.integers(2, size=5000).astype(float)


def dense_loop(network, x, shuffle):
    """A function that predicts with one column shuffled, as the slides do."""
    forward = tf.function(lambda rows: network(rows, training=False))
    x = x.toarray() if sparse.issparse(x) else x.copy()

    def predict(column):
        held = x[:, column].copy()
        x[:, column] = held[shuffle]
        predicted = forward(x).numpy()
        x[:, column] = held
        return predicted

    return predict


def sparse_loop(network, x, shuffle):
    """The same with the first layer as a sparse product, which is the stronger peer on n-grams."""
    first, *rest = network.layers
    cells = x.tocoo()
    # Moving a column's cells to the rows that draw them is the same as shuffling it.
    destinations = np.argsort(shuffle)[cells.row]

    @tf.function
    def forward(positions):
        rows = tf.SparseTensor(positions, cells.data, x.shape)
        values = first.activation(tf.sparse.sparse_dense_matmul(rows, first.kernel.value) + first.bias)
        for layer in rest:
            values = layer(values)
        return values

    def predict(column):
        rows = np.where(cells.col == column, destinations, cells.row)
        return forward(np.column_stack([rows, cells.col])).numpy()

    return predict


def compare(job, case, loop, repeats, columns=None):
    network, x, y = case
    columns = np.arange(x.shape[1]) if columns is None else columns
    predict = loop(network, x, draw_shuffles(len(y), 1, seed=0)[0])

    def theirs():
        return np.array([np.mean((predict(column)[:, 0] - y.astype(float)) ** 2) for column in columns])

    def ours():
        return rankers.perturbation(network, x, y, seed=0).to_numpy()[columns]

    # This also traces the loop and compiles the ranker, so that neither is timed.
    expected, found = (scores / scores.sum() for scores in (theirs(), ours()))
    if (gap := np.abs(found - expected).max() / np.ptp(expected)) > TOLERANCE:
        raise SystemExit(f"{job}: the shares differ from the loop's by {gap:.1e} of their range.")
    # In turns, so that both meet the same load.
    turns = [(time_call(ours, 1), time_call(theirs, 1)) for _ in range(repeats)]
    our_best, their_best = map(min, zip(*turns, strict=True))
    whole_loop = Timing(their_best.seconds * x.shape[1] / len(columns))
    return Comparison(f"{job} (agrees to {gap:.0e})", our_best, loop.__name__.replace("_", " "), whole_loop)


def comparisons():
    yield compare("100 dense inputs", dense_case(100), dense_loop, repeats=15)
    yield compare("1,000 dense inputs", dense_case(1000), dense_loop, repeats=3)
    sampled = np.random.default_rng(0).choice(20_000, SAMPLED_COLUMNS, replace=False)
    for loop in dense_loop, sparse_loop:
        yield compare("20,000 n-grams", ngram_case(), loop, repeats=2, columns=sampled)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--once", action="store_true", help="only rank the n-grams, to have memory measured")
    if parser.parse_args().once:
        rankers.perturbation(*ngram_case())
        return
    print_table(comparisons())
    alone = time_process(sys.executable, "-c", "import pmmlfi.networks.backend", repeats=1)
    whole = time_process(sys.executable, __file__, "--once", repeats=1)
    print(f"\nA process that imports TensorFlow: {alone}. One that also ranks the n-grams: {whole}.")
    print(f"Beyond TensorFlow: {whole.megabytes - alone.megabytes:.0f} MB.")
    print(f"{os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f}.")


if __name__ == "__main__":
    main()
