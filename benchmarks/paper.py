"""Repeat the paper's experiment, and measure the early ranker on it. Prints the tables of docs/paper.md.

python benchmarks/paper.py FOLDER

FOLDER holds auto-mpg.csv, liver.csv and breast-cancer.csv.
"""

import argparse
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from paper_training import auto_mpg, breast_cancer, decoy, liver, run, standardised, training_seconds
from scipy.stats import kendalltau

SLIDES_HYBRID_ORDER = "wt dp hp cl yr o1 o3 ac o2"
FIRST_FIVE, ALL = slice(5), slice(None)
RIVALS = ["hybrid", "perturbation", "average", "early"]


def order(shares):
    return " ".join(shares.sort_values(ascending=False, kind="stable").index)


def mean_tau(runs, method, final_of, checkpoints):
    """Kendall's τ to a ranker's last checkpoint. Equal shares, which have no order, count as 0."""
    taus = [
        kendalltau(shares, one.shares[final_of].iloc[-1]).statistic
        for one in runs
        for shares in one.shares[method].to_numpy()[checkpoints]
    ]
    return np.nan_to_num(taus).mean()


def settling_step(shares, top=None):
    """The first step from which the order of the top columns never changes."""
    orders = np.argsort(-shares.to_numpy(), axis=1, kind="stable")[:, :top]
    differing = np.flatnonzero((orders != orders[-1]).any(axis=1))
    return shares.index[differing.max(initial=-1) + 1]


def show(title, table):
    print(f"\n## {title}\n\n{pd.DataFrame(table).to_string(float_format='{:.2f}'.format)}", flush=True)


def show_auto_mpg(runs):
    for method in "perturbation", "hybrid":
        show(f"Auto MPG, seed 0: {method}", runs[0].callback.table(method))
    final = {name: [order(one.shares[name].iloc[-1]) for one in runs] for name in runs[0].shares}
    for method in "correlation", "perturbation", "hybrid":
        show(f"Auto MPG: final {method} orders", {"seeds": Counter(final[method])})
    leaders = [found.split()[:4] for found in final["perturbation"]]
    counts = {
        "perturbation has wt first and yr in the top three": sum(
            top[0] == "wt" and "yr" in top[:3] for top in leaders
        ),
        "perturbation starts wt hp yr dp": leaders.count(["wt", "hp", "yr", "dp"]),
        "hybrid ends in the slides' order": final["hybrid"].count(SLIDES_HYBRID_ORDER),
    }
    show("Auto MPG", {f"of {len(runs)} seeds": counts})


def summary(runs):
    row = {}
    for name in "hybrid", "perturbation":
        row[f"{name}: τ to own final order, first five"] = mean_tau(runs, name, name, FIRST_FIVE)
        for label, top in ("whole order", None), ("top three", 3):
            steps = [settling_step(one.shares[name], top) for one in runs]
            row[f"{name}: median step at which the {label} settles"] = np.median(steps)
    for name in "hybrid", "correlation":
        row[f"{name}: final diff"] = np.mean([one.callback.diffs(name).iloc[-1] for one in runs])
    row["final d"] = np.mean([one.shares["perturbation"].iloc[-1].std(ddof=0) for one in runs])
    return row


def show_taus(results, averaged):
    for label, checkpoints in ("all checkpoints", ALL), ("first five", FIRST_FIVE):
        taus = pd.DataFrame(
            {
                name: {method: mean_tau(runs, method, "perturbation", checkpoints) for method in RIVALS}
                for name, runs in results.items()
            }
        )
        taus["Mean of three"] = taus[averaged].mean(axis=1)
        taus["Times the hybrid"] = taus["Mean of three"] / taus.loc["hybrid", "Mean of three"]
        show(f"Mean τ to the final perturbation order, {label}", taus)


def show_decoy(runs):
    table = {}
    for method in RIVALS:
        shares = [one.shares[method] for one in runs]
        right = np.array([steps[["x1", "x2"]].min(axis=1) > steps["decoy"] for steps in shares])
        table[method] = {"first": right[:, 0].sum(), "last": right[:, -1].sum(), "all": right.all(1).sum()}
    show(f"Seeds of {len(runs)} with x1 and x2 above the decoy, by checkpoint", table)


def cost(data):
    seconds = training_seconds(data)
    plain = seconds.pop("plain")
    return {"plain training, seconds": plain} | {
        f"times with {name}": s / plain for name, s in seconds.items()
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--training-part", type=float, default=1.0, help="the part of the rows to train on")
    options = parser.parse_args()
    seeds = range(options.seeds)
    try:
        loaded = [load(options.folder) for load in (auto_mpg, liver, breast_cancer)]
    except FileNotFoundError as error:
        parser.error(f"there is no file {error.filename}")
    sets = [replace(data, training_part=options.training_part) for data in loaded]
    rescaled = replace(sets[0], name="Auto MPG, all scaled", x=standardised(sets[0].x))

    results = {}
    for data in [*sets, rescaled]:
        print(f"Training on {data.name}", file=sys.stderr)
        results[data.name] = [run(data, seed) for seed in seeds]
    show_auto_mpg(results["Auto MPG"])
    show("Settling, and distance to the final perturbation", {n: summary(r) for n, r in results.items()})
    show_taus(results, averaged=[data.name for data in sets])
    show_decoy([run(decoy(seed), seed) for seed in seeds])
    show("Cost of 20 checkpoints", {data.name: cost(data) for data in sets})


if __name__ == "__main__":
    main()
