"""Which way counts against a case."""

import re
from typing import Literal, TypeAlias

from pmmlfi.document.outline import finite_number
from pmmlfi.errors import DataError, listing
from pmmlfi.importance.prediction import affirms
from pmmlfi.importance.quantity import Quantity, is_probability
from pmmlfi.importance.scored_table import ScoredTable

Direction: TypeAlias = Literal["higher", "lower"]

_WELCOME_TARGET = re.compile(r"good|approv|accept|grant|paid|repay|eligib|pass|success", re.IGNORECASE)


def adverse_sign(
    table: ScoredTable, quantity: Quantity, *, is_class_named: bool, when: Direction | None
) -> int:
    """1 if what raises the quantity is adverse, as for a class; -1 if what lowers it is, as for a score."""
    model, prediction = table.model, table.prediction
    if when not in (None, "higher", "lower"):
        raise DataError(f"`adverse_when=` must be 'higher' or 'lower', not {when!r}.")
    if when and len(quantity.classes) < 2:
        return 1 if when == "higher" else -1
    is_welcome = bool(_WELCOME_TARGET.search(prediction.target))
    if quantity.classes:
        names = prediction.class_names
        is_event = all(finite_number(each) in (0, 1, -1) for each in names) or any(map(affirms, names))
        if is_class_named or (len(names) == 2 and is_event and not is_welcome):
            return 1
        raise DataError(
            f"{model.label}: does not say which class of {prediction.target!r} is the adverse one. Name one "
            f"of {listing(names)} with `class_=`."
        )
    if not is_probability(model, prediction):
        return 1 if prediction.result.higher_is_adverse else -1
    if is_welcome or prediction.chosen_output:
        raise DataError(
            f"{model.label}: does not say whether {quantity.words()} is that of an adverse event. Give "
            "`adverse_when='higher'` or `adverse_when='lower'`."
        )
    return 1
