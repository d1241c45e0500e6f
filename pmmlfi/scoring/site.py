"""The names that the tree compilers still use for a `ModelContext`."""

from typing import Any

from pmmlfi.scoring.context import Compilation, ModelContext

Site = ModelContext


def _forward(part: str, name: str) -> Any:
    return property(lambda self: getattr(getattr(self, part), name), lambda self, value: None)


for _old, (_part, _new) in {
    "is_classifier": ("target", "is_classifier"),
    "target_type": ("target", "type"),
    "target_name": ("target", "name"),
    "feature_name": ("features", "name"),
    "level_feature": ("features", "level"),
    "feature": ("features", "field"),
    "numeric": ("build", "numeric"),
    **{name: ("target", name) for name in ("label", "classes", "classified", "winner", "one_hot")},
}.items():
    setattr(ModelContext, _old, _forward(_part, _new))
Compilation.site = Compilation.context  # type: ignore[attr-defined]
