"""The four rankers of Heaton, McElwee, Cannady and Fraley (IJCNN 2017), and rankings during training.

Names are loaded on first use, so that `correlation` needs no TensorFlow.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pmmlfi.networks.loading import load_network
    from pmmlfi.rankers.callback import RankingCallback
    from pmmlfi.rankers.functions import correlation, hybrid, permutation, perturbation, weight

__all__ = [
    "RankingCallback",
    "correlation",
    "hybrid",
    "load_network",
    "permutation",
    "perturbation",
    "weight",
]

_MODULES = dict.fromkeys(__all__, "rankers.functions") | {
    "RankingCallback": "rankers.callback",
    "load_network": "networks.loading",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"pmmlfi.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
