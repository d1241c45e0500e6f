"""The paper's data sets and training runs, for paper.py."""

import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from pmmlfi.networks.backend import keras
from pmmlfi.networks.examples import read_examples
from pmmlfi.networks.inputs import Network
from pmmlfi.networks.sample import NetworkSample
from pmmlfi.networks.training import LEARNING_RATE, paper_network
from pmmlfi.rankers import RankingCallback
from pmmlfi.rankers.callback import METHODS
from pmmlfi.rankers.formulas import PaperScores, normalised

CHECKPOINTS = 20
BATCH_SIZE = 32
SHORT_NAMES = {
    "cylinders": "cl",
    "displacement": "dp",
    "horsepower": "hp",
    "weight": "wt",
    "acceleration": "ac",
    "year": "yr",
}


@dataclass(frozen=True)
class DataSet:
    name: str
    x: pd.DataFrame
    y: pd.Series
    every: int  # steps between checkpoints
    training_part: float = 1.0  # of the rows; all of them are ranked


@dataclass(frozen=True)
class Run:
    callback: RankingCallback
    shares: dict[str, pd.DataFrame]  # for each ranker, a row for each checkpoint


def standardised(frame: pd.DataFrame) -> pd.DataFrame:
    return (frame - frame.mean()) / frame.std()


def auto_mpg(folder: Path) -> DataSet:
    """As the authors prepared it, which leaves year and origin unscaled."""
    cars = pd.read_csv(folder / "auto-mpg.csv").rename(columns=SHORT_NAMES)
    measures = cars[["cl", "dp", "hp", "wt", "ac"]]
    origins = pd.get_dummies(cars["origin"], prefix="o", prefix_sep="", dtype=float)
    x = pd.concat([standardised(measures.fillna(measures.median())), cars["yr"], origins], axis=1)
    return DataSet("Auto MPG", x, cars["mpg"], every=25)


def liver(folder: Path) -> DataSet:
    patients = pd.read_csv(folder / "liver.csv")
    return DataSet("Liver", standardised(patients.drop(columns="selector")), patients["selector"], every=6)


def breast_cancer(folder: Path) -> DataSet:
    tumours = pd.read_csv(folder / "breast-cancer.csv")
    x = standardised(tumours.drop(columns="diagnosis"))
    return DataSet("Breast Cancer", x, tumours["diagnosis"] == "M", every=13)


def decoy(seed: int) -> DataSet:
    """y = x1·x2. The decoy adds nothing to x1 and x2, but it alone is correlated with y."""
    x = pd.DataFrame(np.random.default_rng(seed).normal(size=(1000, 6))).add_prefix("noise")
    x = x.rename(columns={"noise0": "x1", "noise1": "x2", "noise2": "decoy"})
    y = x["x1"] * x["x2"]
    x["decoy"] += y
    return DataSet("Decoy", standardised(x), y, every=25)


class MovingAverage(keras.callbacks.Callback):
    """The simple rival of the early ranker: the rise in error over 10 shuffles, averaged with α = 0.5."""

    def __init__(self, data: DataSet, seed: int) -> None:
        super().__init__()
        self.data, self.seeds, self.rises = data, np.random.default_rng(seed), []

    def on_train_begin(self, logs: object = None) -> None:
        self.sample = NetworkSample.of(self.model, read_examples(self.data.x, self.data.y))

    def on_train_batch_end(self, batch: int, logs: object = None) -> None:
        if (batch + 1) % self.data.every == 0:
            scores = PaperScores(self.sample.refreshed(), 10, int(self.seeds.integers(2**32)))
            self.rises.append(scores.shuffled.increases.mean(axis=1))

    def shares(self) -> pd.DataFrame:
        latest = pd.DataFrame([normalised(rise.clip(0)) for rise in self.rises], columns=self.data.x.columns)
        return latest.ewm(alpha=0.5, adjust=False).mean()


def compiled_network(data: DataSet, seed: int) -> Network:
    network = paper_network(data.x.shape[1], 1, seed)
    network.compile(keras.optimizers.Adam(LEARNING_RATE), "mse")
    return network


def fit(network: Network, data: DataSet, seed: int, callbacks: list[object]) -> float:
    """Train up to the last checkpoint, and return the seconds it took."""
    generator = np.random.default_rng(seed)
    training = generator.permutation(len(data.x))[: int(len(data.x) * data.training_part)]
    wanted = CHECKPOINTS * data.every * BATCH_SIZE
    epochs = [generator.permutation(training) for _ in range(wanted // len(training) + 1)]
    rows = np.concatenate(epochs)[:wanted]
    x, y = data.x.to_numpy(np.float32)[rows], data.y.to_numpy(np.float32)[rows]
    start = time.perf_counter()
    network.fit(x, y, BATCH_SIZE, shuffle=False, verbose=0, callbacks=callbacks)
    return time.perf_counter() - start


def run(data: DataSet, seed: int) -> Run:
    callback = RankingCallback(data.x, data.y, METHODS, every=data.every, seed=seed)
    rival = MovingAverage(data, seed)
    fit(compiled_network(data, seed), data, seed, [callback, rival])
    return Run(callback, {name: callback.shares(name) for name in METHODS} | {"average": rival.shares()})


def training_seconds(data: DataSet, runs: int = 3) -> dict[str, float]:
    """The best time of training alone and with a ranker, leaving out Keras's tracing of the first step."""
    network = compiled_network(data, seed=0)
    untrained = network.get_weights()
    fit(network, data, 0, [])
    seconds: dict[str, float] = {}
    for method in ["plain", "hybrid", "early"] * runs:
        network.set_weights(untrained)
        callbacks = [] if method == "plain" else [RankingCallback(data.x, data.y, method, every=data.every)]
        seconds[method] = min(seconds.get(method, np.inf), fit(network, data, 0, callbacks))
    return seconds
