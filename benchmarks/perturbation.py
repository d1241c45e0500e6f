"""Time the perturbation ranker against a tf.function loop with one forward pass per column.

python benchmarks/perturbation.py
"""

import argparse
import os
import resource
import time

import numpy as np
from scipy import sparse

from pmmlfi import rankers
from pmmlfi.importance.shuffles import draw_shuffles
from pmmlfi.rankers.backend import tf
from pmmlfi.rankers.training import paper_network

# The whole loop over the sparse columns would take most of an hour, so this many are timed.
SAMPLED_COLUMNS = 20


def peer_loop(network, x, y, columns):
    """A function that gives the shuffled error of each of `columns`, as the slides compute it."""
    forward = tf.function(lambda rows: network(rows, training=False))
    shuffle = draw_shuffles(len(y), 1, 0)[0]
    x = x.toarray() if sparse.issparse(x) else x.copy()

    def run():
        errors = []
        for column in columns:
            held = x[:, column].copy()
            x[:, column] = held[shuffle]
            errors.append(np.mean((forward(x).numpy()[:, 0] - y) ** 2))
            x[:, column] = held
        return np.array(errors)

    forward(x)
    return run


def sparse_peer_loop(network, x, y, columns):
    """The same loop with the first layer as a sparse product: a stronger peer, for comparison."""
    first, *rest = network.layers
    shuffle = draw_shuffles(len(y), 1, 0)[0]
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

    def error(column):
        rows = np.where(cells.col == column, destinations, cells.row)
        return np.mean((forward(np.column_stack([rows, cells.col])).numpy()[:, 0] - y) ** 2)

    error(0)
    return lambda: np.array([error(column) for column in columns])


def timed(function):
    start = time.perf_counter()
    result = function()
    return time.perf_counter() - start, result


def compare(label, network, x, y, columns, make_peer, runs):
    """Alternate the two, so that both meet the same load, and keep each one's best time."""
    peer = make_peer(network, x, y, columns)
    ours, theirs = [], []
    for _ in range(runs):
        seconds, shares = timed(lambda: rankers.perturbation(network, x, y))
        ours.append(seconds)
        seconds, errors = timed(peer)
        theirs.append(seconds * x.shape[1] / len(columns))
    shares = shares.to_numpy()[columns]
    gap = np.abs(shares / shares.sum() / (errors / errors.sum()) - 1).max()
    ratio = min(theirs) / min(ours)
    print(f"| {label} | {min(theirs):,.2f} s | {min(ours):.3f} s | {ratio:,.1f}× | {gap:.0e} |", flush=True)


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    runs = parser.parse_args().runs
    generator = np.random.default_rng(0)

    # First, because the peer's dense copy raises the peak for good.
    tensorflow_alone = peak_megabytes()
    ngrams = sparse.random_array((5000, 20_000), density=0.002, format="csr", dtype=np.float32, rng=generator)
    ngrams.data = np.ceil(ngrams.data * 3)
    labels = generator.integers(2, size=5000).astype(float)
    wide = paper_network(20_000, 1, seed=0)
    first_call, _ = timed(lambda: rankers.perturbation(wide, ngrams, labels))
    extra = peak_megabytes() - tensorflow_alone
    print(
        f"Sparse, first call: {first_call:.2f} s; with data and network, {extra:.0f} MB beyond TensorFlow.\n"
    )

    print("| Inputs | Loop | pmmlfi | Ratio | Largest relative difference |\n|---|---|---|---|---|")
    for width in (100, 1000):
        x = generator.normal(size=(2000, width)).astype(np.float32)
        network = paper_network(width, 1, seed=0)
        compare(f"{width:,} dense", network, x, x[:, :5].sum(axis=1), np.arange(width), peer_loop, runs)
    sampled = generator.choice(20_000, SAMPLED_COLUMNS, replace=False)
    compare("20,000 sparse", wide, ngrams, labels, sampled, peer_loop, runs)
    compare("20,000 sparse, loop on sparse tensors", wide, ngrams, labels, sampled, sparse_peer_loop, runs)
    print(f"\n{os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f}.")


if __name__ == "__main__":
    main()
