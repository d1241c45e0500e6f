"""Effects and interactions beside woodelf's and scikit-learn's partial dependence."""

from functools import partial

from sklearn.inspection import partial_dependence
from timing import Comparison, Timing, time_call
from woodelf import WoodelfExplainer
from woodelf.pdp import woodelf_pdp
from workloads import LEVELS, load

import pmmlfi

GRID, PEERS_ROWS = 20, 1000


def _scikit_learn(workload):
    """One number is timed, and scaled to as many values as all the fields have."""
    rows = workload.x_test
    call = partial(partial_dependence, workload.original, rows, [rows.columns[-7]], grid_resolution=GRID)
    values = sum(LEVELS.get(name, GRID) for name in rows)
    return Timing(time_call(partial(call, method="brute"), 1).seconds * values / GRID)


def comparisons():
    for name in ("boosted", "forest", "pipeline", "network"):
        workload = load(name)
        scorer, rows = pmmlfi.Scorer(workload.pmml), workload.test
        repeats = 3 if name == "boosted" else 1
        effects = time_call(partial(pmmlfi.effects, scorer, rows, grid=GRID), repeats, warm_up=True)
        yield Comparison(f"`effects`, {name}", effects, "scikit-learn", _scikit_learn(workload))
        pairs = time_call(partial(pmmlfi.interactions, scorer, rows), repeats)
        if name != "boosted":
            yield Comparison(f"`interactions`, {name}", pairs)
            continue
        model, x = workload.original, workload.x_test
        peer = time_call(partial(woodelf_pdp, model, x, k=GRID, verbose=False), 2)
        yield Comparison("`effects`, boosted", effects, "woodelf", peer)
        values = partial(WoodelfExplainer(model).shap_interaction_values, x[:PEERS_ROWS], verbose=False)
        peer_name = f"woodelf's interaction values, {PEERS_ROWS:,} rows"
        yield Comparison("`interactions`, boosted, all pairs", pairs, peer_name, time_call(values, 2))
