"""Every method by its name. To add one, write its class and list it here."""

from dataclasses import fields, replace

from pmmlfi.errors import DataError, listing, note, suggest
from pmmlfi.importance.study import Study
from pmmlfi.methods.base import Method
from pmmlfi.methods.paper import Correlation, Hybrid, Perturbation, Weight
from pmmlfi.methods.permutation import Conditional, Permutation
from pmmlfi.methods.shap import Shap
from pmmlfi.methods.stated import Stated
from pmmlfi.methods.structure import Coefficients, Gain, Splits

_CLASSES: tuple[type[Method], ...] = (
    Permutation,
    Conditional,
    Shap,
    Gain,
    Splits,
    Coefficients,
    Correlation,
    Weight,
    Perturbation,
    Hybrid,
    Stated,
)
METHODS = {each.name: each for each in _CLASSES}

# A script may give these to every method that it loops over.
_HARMLESS = ("metric", "repeats")


def method_class(method: str | None, study: Study) -> type[Method]:
    if method is None:
        if study.data is None:
            raise DataError("Give rows with `data=`, or choose a method that needs none: `method='splits'`.")
        return Perturbation if study.network else Permutation
    if not isinstance(method, str):
        raise DataError(f"`method=` must be a name, such as 'permutation', not {type(method).__name__}.")
    if method.lower() not in METHODS:
        hint = suggest(method, METHODS) or f" Choose from {listing(METHODS, len(METHODS))}."
        raise DataError(f"There is no method {method!r}.{hint}")
    return METHODS[method.lower()]


def choose_method(method: str | Method | None, study: Study, **settings: object) -> Method:
    """The method with these settings. One that is None, False or empty is left at its default."""
    chosen = method if isinstance(method, Method) else method_class(method, study)()
    own, changes = {each.name for each in fields(chosen)}, {}
    for name, value in settings.items():
        if not is_given(value) or (name == "seed" and (name not in own or value == 0)):
            continue
        if name in own:
            changes[name] = value
        elif name in _HARMLESS:
            note(f"`{name}=` does not apply to the method {chosen.name}. It is ignored.")
        else:
            raise DataError(f"`{name}=` does not apply to the method {chosen.name}.")
    return replace(chosen, **changes)  # type: ignore[arg-type]


def is_given(value: object) -> bool:
    return not (value is None or value is False or (isinstance(value, dict | tuple) and not value))
