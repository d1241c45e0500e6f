"""A network's columns as PMML's fields, and its features as expressions of them."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from pmmlfi.document.xml import Element
from pmmlfi.networks.export.circuit import ScaledFeature
from pmmlfi.networks.export.elements import apply, constant, derived_number, element, field_ref, inline_table
from pmmlfi.networks.export.text import term_fields, text_functions
from pmmlfi.networks.features import Categories, FeatureSpace, InputField, TextTerms
from pmmlfi.networks.matrices import dense


class FieldMarkup:
    """All that stands between the data and the first neurons."""

    def __init__(
        self, fields: Sequence[InputField], space: FeatureSpace, inputs: Sequence[ScaledFeature]
    ) -> None:
        self._fields, self._space = fields, space
        self.functions: list[Element] = []
        self.derived: list[Element] = []
        self._names = space.names([field.name for field in fields])
        self._indicators: dict[int, Element] = {}
        scaled = {each.feature for each in inputs if each.scale != 1}
        labels, feature = space.labels([field.name for field in fields]), space.columns
        for encoder, label in zip(space.encoders, labels, strict=True):
            field = fields[encoder.column].name
            if isinstance(encoder, TextTerms):
                self.functions += text_functions(encoder, label)
                self.derived += term_fields(encoder, field, label)
            else:
                for at, expression in enumerate(_category_expressions(encoder, field), start=feature):
                    if expression.tag == "NormDiscrete" and at not in scaled:
                        self._indicators[at] = expression
                    else:
                        self.derived.append(derived_number(self._names[at], expression))
            feature += encoder.width

    def data_fields(self) -> list[Element]:
        made = []
        for column, field in enumerate(self._fields):
            levels = dict.fromkeys(level for each in self._categories(column) for level in each.levels)
            optype = "categorical" if levels or field.data_type in ("string", "boolean") else "continuous"
            declared = element("DataField", name=field.name, optype=optype, dataType=field.data_type)
            if not self._is_text(column):  # a column that is also read as text has no fixed list of values
                declared.extend(element("Value", value=level) for level in levels if level != "")
            made.append(declared)
        return made

    def mining_fields(self) -> list[Element]:
        made = []
        for column, field in enumerate(self._fields):
            categories = self._categories(column)
            takes_others = bool(categories) and all(each.takes_others for each in categories)
            treatments = {
                "missingValueReplacement": "" if self._is_text(column) else field.replacement,
                "invalidValueTreatment": "asIs" if takes_others else None,
            }
            made.append(element("MiningField", name=field.name, **treatments))
        return made

    def expression(self, scaled: ScaledFeature) -> Element:
        """What a NeuralInput holds. It is asked for once for each."""
        feature, scale, shift = scaled
        if feature in self._indicators:
            return self._indicators[feature]
        if feature >= self._space.columns:
            value = field_ref(self._names[feature])
            return value if scale == 1 else apply("*", value, constant(scale))
        value = _as_number(self._fields[feature])
        if (scale, shift) == (1, 0):
            return value
        return apply("/", apply("-", value, constant(-shift / scale + 0.0)), constant(1 / scale))

    def _categories(self, column: int) -> list[Categories]:
        return [each for each in self._space.encoders_of(column) if isinstance(each, Categories)]

    def _is_text(self, column: int) -> bool:
        return any(isinstance(each, TextTerms) for each in self._space.encoders_of(column))


def _as_number(field: InputField) -> Element:
    if field.data_type == "boolean":
        return element("NormDiscrete", field=field.name, value="true")
    if field.data_type in ("date", "dateTime"):
        function = "dateDaysSinceYear" if field.data_type == "date" else "dateSecondsSinceYear"
        return apply(function, field_ref(field.name), element("Constant", text=1970, dataType="integer"))
    return field_ref(field.name)


def _category_expressions(categories: Categories, field: str) -> list[Element]:
    """An empty cell is the empty string, as it is for Keras. An integer that is missing stays so."""
    levels, table = categories.levels, categories.table
    takes_blank = "" in levels or (categories.takes_others and isinstance(levels[0], str))
    for_blank, for_other = dense(categories.encode([""]))[0], dense(table[[-1]])[0]
    by_feature = sparse.csr_array(table[:-1].T)
    expressions = []
    for position in range(categories.width):
        rows = by_feature.indices[by_feature.indptr[position] : by_feature.indptr[position + 1]]
        missing = for_blank[position] if takes_blank else None
        if sparse.issparse(table) and len(rows) and levels[rows[0]] != "":
            expressions.append(
                element("NormDiscrete", field=field, value=levels[rows[0]], mapMissingTo=missing)
            )
            continue
        values = np.ravel(dense(table[:-1, [position]])).tolist()
        cells = [{"level": level, "value": value} for level, value in zip(levels, values, strict=True)]
        expressions.append(
            element(
                "MapValues",
                element("FieldColumnPair", field=field, column="level"),
                inline_table(row for row in cells if row["level"] != ""),
                outputColumn="value",
                dataType="double",
                mapMissingTo=missing,
                defaultValue=for_other[position],
            )
        )
    return expressions
