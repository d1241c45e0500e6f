"""The four rankers of Heaton, McElwee, Cannady and Fraley (IJCNN 2017), and rankings during training.

Names are loaded on first use, so that `formulas` needs only NumPy and `correlation` no TensorFlow.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pmmlfi.rankers.callback import RankingCallback
    from pmmlfi.rankers.loading import load_network
    from pmmlfi.rankers.methods import correlation, hybrid, perturbation, weight

__all__ = ["RankingCallback", "correlation", "hybrid", "load_network", "perturbation", "weight"]

_MODULES = dict.fromkeys(__all__, "methods") | {"RankingCallback": "callback", "load_network": "loading"}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
