"""Contributions beside woodelf-explainer's, the shap package's and the boosters' own."""

import warnings

import numpy as np
import shap
import xgboost
from timing import PMMLFI, Comparison, Timing, print_table, time_call, time_process
from woodelf import WoodelfExplainer
from workloads import load

import pmmlfi

FOREST_ROWS, PEERS_FOREST_ROWS = 1000, 50
SAMPLED_ROWS, PEERS_SAMPLED_ROWS, PAIRS = 500, 100, 32


def _ours(workload, rows):
    scorer = pmmlfi.Scorer(pmmlfi.read(workload.pmml))
    return time_call(lambda: pmmlfi.contributions(scorer, rows, background=workload.train), 2)


def _sampled():
    """Both sides walk an order of the fields and its reverse, from each of as many background rows."""
    workload = load("boosted")
    scorer, rows, background = (
        pmmlfi.Scorer(workload.pmml),
        workload.x_test[:SAMPLED_ROWS],
        workload.x_test[-PAIRS:],
    )
    options = {"background": background, "scale": "probability", "samples": 2 * PAIRS}
    ours = time_call(lambda: pmmlfi.contributions(scorer, rows, **options), 2)
    explainer = shap.PermutationExplainer(
        lambda x: workload.original.predict_proba(x)[:, 1], background.to_numpy()
    )
    steps = {"max_evals": 2 * rows.shape[1] + 1, "silent": True}
    explainer(rows[:1].to_numpy(), **steps)  # it compiles its kernels
    part = time_call(lambda: explainer(rows[:PEERS_SAMPLED_ROWS].to_numpy(), **steps), 1)
    peer = Timing(part.seconds * SAMPLED_ROWS / PEERS_SAMPLED_ROWS)
    return Comparison(f"`contributions`, boosted, sampled, {SAMPLED_ROWS} rows", ours, "shap", peer)


def comparisons():
    for name in ("boosted", "shallow"):
        workload = load(name)
        model, rows = workload.original, workload.x_test
        ours = _ours(workload, rows)
        peer = time_call(
            lambda model=model, rows=rows: WoodelfExplainer(model).shap_values(rows, verbose=False), 2
        )
        yield Comparison(f"`contributions`, {name}", ours, "woodelf", peer)
        command = time_process(
            PMMLFI, "explain", workload.pmml, "--data", workload.test_csv, "--format", "csv", repeats=2
        )
        yield Comparison(f"`explain`, {name}", command, "woodelf", peer)
        command = time_process(
            PMMLFI, "explain", workload.pmml, "--data", workload.test_csv, "--top", 3, repeats=1
        )
        yield Comparison(f"`explain --top 3`, {name}", command, "woodelf", peer)

    for name in ("boosted", "multiclass"):
        workload = load(name)
        booster, matrix = workload.original.get_booster(), xgboost.DMatrix(workload.x_test)
        peer = time_call(
            lambda booster=booster, matrix=matrix: booster.predict(matrix, pred_contribs=True), 1
        )
        yield Comparison(f"`contributions`, {name}", _ours(workload, workload.x_test), "XGBoost", peer)

    workload = load("lightgbm-categories")
    peer = time_call(lambda: workload.original.predict(workload.x_test, pred_contrib=True), 1)
    yield Comparison(
        "`contributions`, lightgbm-categories", _ours(workload, workload.x_test), "LightGBM", peer
    )

    workload = load("forest")
    explainer, rows = shap.TreeExplainer(workload.original), workload.x_test[:FOREST_ROWS]
    sampled = time_call(
        lambda: explainer.shap_values(np.array(rows[:PEERS_FOREST_ROWS]), check_additivity=False), 1
    )
    peer = Timing(sampled.seconds * FOREST_ROWS / PEERS_FOREST_ROWS)
    yield Comparison(f"`contributions`, forest, {FOREST_ROWS:,} rows", _ours(workload, rows), "shap", peer)
    yield _sampled()


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print_table(comparisons())
