"""Which way counts against a case."""

import re
from typing import Literal, TypeAlias

from pmmlfi.document.outline import finite_number
from pmmlfi.document.producer import CATBOOST
from pmmlfi.errors import DataError, listing
from pmmlfi.importance.prediction import Prediction, affirms
from pmmlfi.importance.quantity import Quantity, is_probability
from pmmlfi.importance.scored_table import ScoredTable

Direction: TypeAlias = Literal["higher", "lower"]

_WELCOME_TARGET = re.compile(r"good|approv|accept|grant|paid|repay|eligib|pass|success", re.IGNORECASE)
_ADVERSE_CLASSES = ("bad", "default", "defaulted", "declined", "denied", "rejected", "fraud")
_SCALES_OF_RISK = ("log hazard ratio", "log2 of the anomaly score")


def has_rival_margins(prediction: Prediction) -> bool:
    """Among many classes, a field can raise one's margin and lower its probability, by raising another's."""
    return len(prediction.class_names) > 2 and bool(prediction.score and prediction.probabilities)


def check_adverse(adverse: bool, when: Direction | None, *, has_background: bool) -> None:
    if when not in (None, "higher", "lower"):
        raise DataError(f"`adverse_when=` must be 'higher' or 'lower', not {when!r}.")
    if when and not adverse:
        raise DataError("`adverse_when=` goes with `adverse=True`.")
    if adverse and not has_background:
        raise DataError(
            "`adverse=True` needs `background=`, such as the accepted cases: declined rows are no baseline "
            "for themselves."
        )


def adverse_sign(
    table: ScoredTable, quantity: Quantity, *, is_class_named: bool, when: Direction | None
) -> int:
    """1 if what raises the quantity is adverse, as for a class; -1 if what lowers it is, as for a score."""
    model, prediction = table.model, table.prediction
    if len(quantity.classes) == 1 and has_rival_margins(prediction) and quantity.scale != "probability":
        raise DataError(
            f"{model.label}: of more than two classes, a field can raise {quantity.words()} and yet make "
            "that class less likely. For adverse reasons, give `scale='probability'`."
        )
    if when and len(quantity.classes) < 2:
        sign = 1 if when == "higher" else -1
    elif quantity.classes:
        sign = 1 if is_class_named else _sign_of_positive_class(table)
    else:
        sign = _sign_of_number(table, quantity)
    return -sign if quantity.is_inverted else sign


def _sign_of_positive_class(table: ScoredTable) -> int:
    prediction, names = table.prediction, table.prediction.class_names
    if table.model.declarations.learner == CATBOOST and set(names) == {"false", "true"}:
        raise DataError(
            f"{table.model.label}: CatBoost's export renames the classes false and true, in sorted order, so "
            "it does not say which is the adverse one. Give `class_='false'` if that sorts first, as 'bad' "
            "does before 'good', and `class_='true'` if it sorts last, as 1 does after 0."
        )
    if len(names) == 2:
        is_adverse = [name.casefold() in _ADVERSE_CLASSES for name in names]
        if sum(is_adverse) == 1:
            return 1 if is_adverse[prediction.positive] else -1
        is_event = all(finite_number(each) in (0, 1, -1) for each in names) or any(map(affirms, names))
        if is_event and not _WELCOME_TARGET.search(prediction.target):
            return 1
    raise DataError(
        f"{table.model.label}: does not say which class of {prediction.target!r} is the adverse one. Name "
        f"one of {listing(names)} with `class_=`."
    )


def _sign_of_number(table: ScoredTable, quantity: Quantity) -> int:
    model, prediction = table.model, table.prediction
    if is_probability(model, prediction):
        if not (_WELCOME_TARGET.search(prediction.target) or prediction.chosen_output):
            return 1
        doubt = "is that of an adverse event"
    elif _is_inner_score(table, quantity):
        doubt = "rises or falls with the risk, since it is only a step towards the prediction"
    else:
        is_risk = prediction.result.higher_is_adverse or prediction.margin.scale in _SCALES_OF_RISK
        return 1 if is_risk else -1
    raise DataError(
        f"{model.label}: does not say whether {quantity.words()} {doubt}. Give `adverse_when='higher'` or "
        "`adverse_when='lower'`."
    )


def _is_inner_score(table: ScoredTable, quantity: Quantity) -> bool:
    """Such as the sum of a classifier's boosted trees. A scorecard says which way its points go."""
    declarations = table.model.declarations
    is_members_output = quantity.field is not None and quantity.field not in declarations.outputs
    return is_members_output or not (table.model.summary.predicts_target or declarations.kind == "Scorecard")
