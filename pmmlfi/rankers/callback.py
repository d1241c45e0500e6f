"""Rankings recorded while a Keras model trains."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pmmlfi.arrays import Floats, Ints
from pmmlfi.errors import DataError, check_whole, collected_notes, listing, suggest
from pmmlfi.importance.pace import Pace
from pmmlfi.networks.backend import keras
from pmmlfi.networks.columns import Names
from pmmlfi.networks.examples import read_examples
from pmmlfi.networks.sample import NetworkSample
from pmmlfi.networks.targets import read_truth
from pmmlfi.rankers.early import EarlyRanker
from pmmlfi.rankers.formulas import PaperScores, normalised
from pmmlfi.threads import blas_threads

if TYPE_CHECKING:
    from matplotlib.axes import Axes

EARLY = "early"
METHODS = (EARLY, "correlation", "weight", "perturbation", "hybrid")


class RankingCallback(keras.callbacks.Callback):  # type: ignore[misc]
    """Ranks the columns of x after every epoch, or every `every` steps, and when training ends.

    `method` is one of METHODS or a list of them. The first is the one that results default to, and that
    `stop_when_top=k` watches: training stops once its top k columns have kept their order for `patience`
    further checkpoints. `scaled` makes weight and hybrid allow for the scale of each column.
    The other arguments are those of `rankers.perturbation`. The rows are read and checked at once, and held
    to the network before its first step. Each `fit` starts a new record.
    """

    def __init__(
        self,
        x: Any,
        y: Any = None,
        method: str | Sequence[str] = "early",
        *,
        every: int | None = None,
        stop_when_top: int | None = None,
        patience: int = 3,
        scaled: bool = False,
        seed: int = 0,
        names: Names | None = None,
        sample_weight: Any = None,
        features: bool = False,
    ) -> None:
        super().__init__()
        self.methods = [method] if isinstance(method, str) else list(dict.fromkeys(method))
        for name in self.methods or [""]:
            if name not in METHODS:
                raise DataError(
                    f"The method must be one of {listing(METHODS)}, not {name!r}.{suggest(name, METHODS)}"
                )
        for name, value in {"every": every, "stop_when_top": stop_when_top, "patience": patience}.items():
            if value is not None:
                check_whole(f"`{name}=`", value, 1)
        check_whole("`seed=`", seed, 0)
        self.every, self.stop_when_top, self.patience = every, stop_when_top, patience
        self.scaled, self.seed, self.features = scaled, seed, features
        self._examples = read_examples(x, y, names, sample_weight).with_target()
        with collected_notes():  # they come when y is read again, as the network's outputs need it
            self._examples.weights_of(read_truth(self._examples.y, self._examples.columns.rows)[1])
        self._forget()

    def _forget(self) -> None:
        self.stopped_step: int | None = None
        self._step = self._steps_before_epoch = self._times_settled = 0
        self._steps: list[int] = []
        self._shares: dict[str, list[Floats]] = {name: [] for name in self.methods}
        self._sample: NetworkSample | None = None
        self._early: EarlyRanker | None = None
        self._latest: PaperScores | None = None

    @property
    def history(self) -> pd.DataFrame:
        """One row per method, checkpoint and column: step, method, column, importance, rank, diff."""
        if not self._steps:
            return pd.DataFrame(columns=["step", "method", "column", "importance", "rank", "diff"])
        tables = []
        for method in self.methods:
            shares = self.shares(method)
            width = len(shares.columns)
            columns = {
                "step": shares.index.repeat(width),
                "method": method,
                "column": np.tile(shares.columns, len(shares)),
                "importance": np.ravel(shares),
                "rank": _ranks(shares).ravel(),
                "diff": np.repeat(self.diffs(method).to_numpy(), width),
            }
            tables.append(pd.DataFrame(columns))
        return pd.concat(tables, ignore_index=True)

    @property
    def ranking(self) -> "pd.Series[float]":
        """The shares at the latest checkpoint."""
        return self.shares().iloc[-1].rename(self.methods[0])

    def shares(self, method: str | None = None) -> pd.DataFrame:
        """A row of shares for each step."""
        method = method or self.methods[0]
        if method not in self.methods:
            raise DataError(f"The callback records {listing(self.methods)}, not {method!r}.")
        if not self._steps:
            raise DataError("There is no checkpoint yet: pass the callback to fit(callbacks=[...]).")
        steps = pd.Index(self._steps, name="step")
        return pd.DataFrame(np.array(self._shares[method]), steps, self._prepare().labels)

    def diffs(self, method: str | None = None) -> "pd.Series[float]":
        """The slides' diff: each step's Euclidean distance to the final perturbation shares."""
        shares = self.shares(method)
        assert self._latest is not None
        distances = np.linalg.norm(shares.to_numpy() - self._latest.perturbation, axis=1)
        return pd.Series(distances, shares.index, name="diff", dtype=float)

    def table(self, method: str | None = None, top: int = 10) -> pd.DataFrame:
        """The slides' table: for each step, its diff and the columns from first to `top`."""
        shares = self.shares(method)
        names = shares.columns.to_numpy()[_order(shares.to_numpy())[:, :top]]
        table = pd.DataFrame(names, shares.index, range(1, names.shape[1] + 1))
        table.insert(0, "diff", self.diffs(method))
        return table

    def plot(self, method: str | None = None, top: int = 10, ax: "Axes | None" = None) -> "Axes":
        """Rank against step, for the columns that end in the `top`."""
        return _plot(self.shares(method), method or self.methods[0], top, ax)

    def __str__(self) -> str:
        return self.table().to_string(float_format="{:.2f}".format) if self._steps else "No checkpoint yet."

    def on_train_begin(self, logs: Any = None) -> None:
        self._forget()
        # A model with no Input is only built by its first step.
        if self.model.built:
            # A refusal should come before the training, not after an epoch of it.
            scores = self._current_scores()
            for name in self.methods:
                if name != EARLY:
                    getattr(scores, name)

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._steps_before_epoch = self._step

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        # With steps_per_execution, batches come in jumps, and the last may overshoot the epoch.
        done = min(batch + 1, self.params.get("steps") or batch + 1)
        previous, self._step = self._step, self._steps_before_epoch + done
        if self.every and self._step // self.every > previous // self.every:
            self._checkpoint()

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if not self.every:
            self._checkpoint()

    def on_train_end(self, logs: Any = None) -> None:
        if self._step:
            if self._steps[-1:] != [self._step]:
                self._record()
            # An earlier callback may just have restored the best weights.
            self._latest = self._current_scores()
            _ = self._latest.perturbation

    def _prepare(self) -> NetworkSample:
        if self._sample is None:
            self._sample = NetworkSample.of(self.model, self._examples, features=self.features)
        return self._sample

    def _current_scores(self) -> PaperScores:
        return PaperScores(self._prepare().refreshed(), 1, self.seed, self.scaled, Pace(blas_threads()))

    def _record(self) -> None:
        scores = self._latest = self._current_scores()
        latest = {name: self._shares_by(name, scores) for name in self.methods}
        for name, shares in latest.items():
            self._shares[name].append(shares)
        self._steps.append(self._step)

    def _shares_by(self, method: str, scores: PaperScores) -> Floats:
        if method != EARLY:
            return np.asarray(getattr(scores, method))
        self._early = self._early or EarlyRanker(self._prepare(), self.seed)
        return normalised(self._early.update(scores))

    def _checkpoint(self) -> None:
        self._record()
        if self.stop_when_top:
            self._times_settled = self._times_settled + 1 if self._top_is_unchanged() else 0
            if self._times_settled >= self.patience:
                self.stopped_step = self._step
                self.model.stop_training = True

    def _top_is_unchanged(self) -> bool:
        watched = self._shares[self.methods[0]]
        # The pilot never changes its mind, so agreeing with itself does not count as settling.
        if len(watched) < 2 or (self.methods[0] == EARLY and self._early and not self._early.follows_network):
            return False
        before, now = _order(np.array(watched[-2:]))[:, : self.stop_when_top]
        return bool((before == now).all())


def _order(shares: Floats) -> Ints:
    """For each step, the columns from first to last. Ties keep the order of the columns."""
    return np.argsort(-shares, axis=1, kind="stable")


def _ranks(shares: pd.DataFrame) -> Ints:
    return np.argsort(_order(shares.to_numpy()), axis=1) + 1


def _plot(shares: pd.DataFrame, method: str, top: int, ax: "Axes | None") -> "Axes":
    from matplotlib import pyplot
    from matplotlib.ticker import MaxNLocator

    if ax is None:
        _, ax = pyplot.subplots(layout="constrained")
    ranks = _ranks(shares)
    leaders = _order(shares.to_numpy())[-1, :top]
    for column in leaders:
        name = str(shares.columns[column])
        (line,) = ax.plot(shares.index, ranks[:, column], marker="o", markersize=4, label=name)
        ax.annotate(
            name,
            (1, ranks[-1, column]),
            xytext=(4, 0),
            xycoords=("axes fraction", "data"),
            textcoords="offset points",
            color=line.get_color(),
            verticalalignment="center",
            parse_math=False,
        )
    # A leader that began far down would otherwise squeeze the others into one line.
    lowest = min(ranks[:, leaders].max(), 2 * len(leaders))
    ax.set(xlabel="Training step", ylabel="Rank", title=f"{method.capitalize()} ranking")
    ax.set_ylim(lowest + 0.5, 0.5)
    ax.yaxis.set_major_locator(MaxNLocator(integer=True))
    return ax
