"""Several rankings of one model in one table: by method, by metric, or by slice of the rows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from html import escape
from itertools import combinations
from statistics import NormalDist
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from pmmlfi.files import FilePath
from pmmlfi.importance.ranking import Ranking

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_PAIRS = 10


class RankingPair(NamedTuple):
    first: str
    second: str
    rank_correlation: float  # Spearman's
    share_moved: float  # the part of the importance that would have to move to make them equal


@dataclass(frozen=True, eq=False, repr=False)
class SideBySide:
    """Rankings of one model, as `pmmlfi.compare` gives them.

    Attributes:
        keys: What tells the rankings apart: some of `slice`, `method` and `metric`.
        rankings: Each by its values of those keys.
        notes: What a reader should know of any of them.
    """

    keys: Sequence[str]
    rankings: Mapping[tuple[str, ...], Ranking]
    notes: Sequence[str] = ()

    def frame(self) -> pd.DataFrame:
        """The keys, then each ranking's rows. With slices, `differs` marks shares that do beyond noise."""
        frames = []
        for key, ranking in self.rankings.items():
            frame = ranking.frame().reset_index()
            frame.attrs = {}
            if "slice" in self.keys:
                frame["differs"] = [self._marks[key].get(name, "") for name in frame.iloc[:, 0]]
            for position, (name, value) in enumerate(zip(self.keys, key, strict=True)):
                frame.insert(position, name, value)
            frames.append(frame)
        return pd.concat(frames, ignore_index=True)

    def shares(self) -> pd.DataFrame:
        """A row for each field, and a column for each ranking."""
        columns = {
            _in_words(key): {row.name: row.share for row in ranking.ranked()}
            for key, ranking in self.rankings.items()
        }
        return pd.DataFrame(columns).fillna(0.0)

    def agreement(self) -> pd.DataFrame:
        """For each pair of rankings, their rank correlation, and the share that would have to move."""
        shares = self.shares()
        correlations = shares.rank().corr()
        rows = [
            RankingPair(
                first, second, correlations[first][second], (shares[first] - shares[second]).abs().sum() / 2
            )
            for first, second in combinations(shares.columns, 2)
        ]
        return pd.DataFrame(rows, columns=list(RankingPair._fields))

    def summary(self) -> list[str]:
        """What was measured, how well the model fits, and how the rankings agree, a line each."""
        lines = []
        for key, ranking in self.rankings.items():
            own = f"{key[0]}: " if "slice" in self.keys else ""
            lines += [own + line for line in ranking.summary()]
        pairs = self.agreement().sort_values("share_moved", ascending=False, kind="stable")
        lines += [
            f"{first} and {second}: rank correlation {correlation:.2f}; shares {moved:.0%} apart."
            for first, second, correlation, moved in pairs.head(_MOST_PAIRS).itertuples(index=False)
        ]
        return list(dict.fromkeys(lines))

    def plot(self, path: FilePath | None = None) -> Figure:
        """Grouped bars of the shares. With a `path` that ends in .png or .svg, it is saved too."""
        from pmmlfi.plots.figures import save
        from pmmlfi.plots.rankings import side_by_side_figure

        figure = side_by_side_figure({_in_words(key): each.ranked() for key, each in self.rankings.items()})
        if path is not None:
            save(figure, path)
        return figure

    def __repr__(self) -> str:
        return "\n".join(
            [*self.summary(), self.shares().to_string(float_format="{:.1%}".format), *self.notes]
        )

    def _repr_html_(self) -> str:
        paragraphs = "".join(f"<p>{escape(line)}</p>" for line in (*self.summary(), *self.notes))
        return self.shares().to_html(float_format="{:.1%}".format) + paragraphs

    @cached_property
    def _marks(self) -> dict[tuple[str, ...], dict[str, str]]:
        by_method: dict[tuple[str, ...], list[tuple[str, ...]]] = {}
        for key in self.rankings:
            by_method.setdefault(key[1:], []).append(key)
        return {
            key: marks
            for keys in by_method.values()
            for key, marks in zip(keys, _differences([self.rankings[each] for each in keys]), strict=True)
        }


def _differences(slices: Sequence[Ranking]) -> list[dict[str, str]]:
    """Each share against its mean in the other slices. Of tables with no true difference, 5% get a mark."""
    influences = [found for each in slices if (found := each.share_influences()) is not None]
    if len(influences) < max(len(slices), 2):
        return [{} for _ in slices]
    shares = pd.DataFrame([{row.name: row.share for row in each.ranked()} for each in slices])
    variances = pd.DataFrame([{name: own @ own for name, own in each.items()} for each in influences])[
        shares.columns
    ]
    rows = np.array([float(str(each.settings["rows"])) for each in slices])
    others = rows * (1 - np.eye(len(slices)))
    contrasts = np.eye(len(slices)) - others / others.sum(axis=1, keepdims=True)
    gaps, errors = contrasts @ shares.to_numpy(), np.sqrt(contrasts**2 @ variances.to_numpy())
    comparisons = shares.shape[1] * (1 if len(slices) == 2 else len(slices))
    is_beyond_noise = np.abs(gaps) > NormalDist().inv_cdf(1 - 0.025 / comparisons) * errors + 1e-12
    marks = np.where(is_beyond_noise, np.where(gaps > 0, "higher", "lower"), "")
    return [dict(zip(shares.columns, each, strict=True)) for each in marks.tolist()]


def _in_words(key: Sequence[str]) -> str:
    return ", ".join(filter(None, key))
