"""Made-up rows to check a written file on. They come from the network alone, so they hold no one's data."""

from typing import Any

import numpy as np
import pandas as pd

from pmmlfi.networks.export.markup import Blueprint
from pmmlfi.networks.features import Categories, Level, TextTerms

ROWS = 64
MOST_TERMS = 8
STRANGE_WORD = "zzyzx"


def make_rows(blueprint: Blueprint) -> pd.DataFrame:
    generator = np.random.default_rng(0)
    scalings = {each.feature: each for each in blueprint.circuit.inputs}
    columns: dict[str, Any] = {}
    for column, field in enumerate(blueprint.fields):
        encoders = blueprint.space.encoders_of(column)
        if categories := [each for each in encoders if isinstance(each, Categories)]:
            columns[field.name] = generator.choice(np.array(_levels(categories), dtype=object), ROWS).tolist()
        elif encoders and isinstance(encoders[0], TextTerms):
            columns[field.name] = [_text(encoders[0], generator) for _ in range(ROWS)]
        else:
            # Values that the first layer sees as standard normal are like those that it was trained on.
            _, scale, shift = scalings.get(column, (column, 1.0, 0.0))
            columns[field.name] = _typed((generator.normal(size=ROWS) - shift) / scale, field.data_type)
    return pd.DataFrame(columns)


def _levels(encoders: list[Categories]) -> list[Level]:
    """Values that all of a column's encoders take, with one that none of them knows if they take that."""
    known = [level for level in encoders[0].levels if level != ""]
    integers = [level for level in known if isinstance(level, int)]
    levels = [*known, max(integers) + 1 if integers else STRANGE_WORD]
    for encoder in encoders:
        if not encoder.takes_others:
            taken = set(encoder.levels)
            levels = [level for level in levels if level in taken]
    return levels


def _text(vocabulary: TextTerms, generator: np.random.Generator) -> str:
    count = generator.integers(1, MOST_TERMS + 1)
    known = vocabulary.terms or [STRANGE_WORD]
    terms = [known[at] for at in generator.integers(len(known), size=count)]
    # Half of the texts try the standardisation and the count of unknown n-grams.
    if generator.random() < 0.5:
        terms = [*(f"{term.title()}," for term in terms[:2]), STRANGE_WORD, *terms[1:]]
    return " ".join(terms)


def _typed(values: Any, data_type: str) -> Any:
    if data_type == "float":  # as doubles, so that their digits are exact in any evaluator
        return values.astype(np.float32).astype(np.float64)
    if data_type == "integer":
        return np.rint(values).astype(np.int64)
    if data_type == "boolean":
        return values > 0.5
    if data_type in ("date", "dateTime"):
        return pd.to_datetime(np.rint(values), unit="D" if data_type == "date" else "s")
    return np.full(len(values), STRANGE_WORD) if data_type == "string" else values
