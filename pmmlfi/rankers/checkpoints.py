"""Tables and a plot of shares over training. `shares` has a row for each step and a column for each of x."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pmmlfi.arrays import Floats, Ints

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def order_of(shares: Floats) -> Ints:
    """For each step, the columns from first to last. Ties keep the order of the columns."""
    return np.argsort(-shares, axis=1, kind="stable")


def ranks_of(shares: pd.DataFrame) -> Ints:
    return np.argsort(order_of(shares.to_numpy()), axis=1) + 1


def long_table(method: str, shares: pd.DataFrame, diffs: "pd.Series[float]") -> pd.DataFrame:
    steps, width = shares.shape
    return pd.DataFrame(
        {
            "step": shares.index.repeat(width),
            "method": method,
            "column": np.tile(shares.columns, steps),
            "importance": shares.to_numpy().ravel(),
            "rank": ranks_of(shares).ravel(),
            "diff": np.repeat(diffs.to_numpy(), width),
        }
    )


def rank_table(shares: pd.DataFrame, diffs: "pd.Series[float]", top: int) -> pd.DataFrame:
    names = shares.columns.to_numpy()[order_of(shares.to_numpy())[:, :top]]
    table = pd.DataFrame(names, shares.index, range(1, names.shape[1] + 1))
    table.insert(0, "diff", diffs)
    return table


def plot_ranks(shares: pd.DataFrame, method: str, top: int, ax: "Axes | None") -> "Axes":
    from matplotlib import pyplot
    from matplotlib.ticker import MaxNLocator

    if ax is None:
        _, ax = pyplot.subplots(layout="constrained")
    ranks = ranks_of(shares)
    leaders = order_of(shares.to_numpy())[-1, :top]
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
    ax.set(
        xlabel="Training step",
        ylabel="Rank",
        title=f"{method.capitalize()} ranking",
        ylim=(lowest + 0.5, 0.5),
    )
    ax.yaxis.set_major_locator(MaxNLocator(integer=True))
    return ax
