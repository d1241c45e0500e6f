"""Pieces of models' markup, for tests that score."""

from xml.sax.saxutils import escape

import pandas as pd
from support import derived, document, model, tag

import pmmlfi

_OPERATORS = {"==": "equal", "!=": "notEqual", "<": "lessThan", "<=": "lessOrEqual"}
_OPERATORS |= {">": "greaterThan", ">=": "greaterOrEqual"}


def when(text):
    """A predicate from `a < 1`, `c in x y`, `a isMissing`, `True` or `False`. Markup passes through."""
    if text.startswith("<"):
        return text
    field, operator, *values = [*text.split(), None][: max(len(text.split()), 2)]
    if operator is None:
        return tag(field)
    if operator in ("in", "not-in"):
        members = tag("Array", " ".join(values), type="string")
        return tag(
            "SimpleSetPredicate",
            members,
            field=field,
            booleanOperator="isIn" if operator == "in" else "isNotIn",
        )
    return tag(
        "SimplePredicate",
        field=field,
        operator=_OPERATORS.get(operator, operator),
        value=next(iter(values), None),
    )


def compound(operator, *predicates):
    return tag("CompoundPredicate", *map(when, predicates), booleanOperator=operator)


def node(predicate, score=None, *below, counts=None, **attributes):
    shares = [
        tag("ScoreDistribution", value=label, recordCount=count) for label, count in (counts or {}).items()
    ]
    return tag("Node", when(predicate), *shares, *below, score=score, **attributes)


def tree(*below, score=None, inputs=("a", "b"), target="y", root=None, **attributes):
    return model("TreeModel", root or node("True", score, *below), inputs, target=target, **attributes)


def table(intercept=0, category=None, **coefficients):
    terms = (tag("NumericPredictor", name=name, coefficient=value) for name, value in coefficients.items())
    return tag("RegressionTable", *terms, intercept=intercept, targetCategory=category)


def linear(intercept=0, before="", target="y", **coefficients):
    return model(body=before + table(intercept, **coefficients), inputs=list(coefficients), target=target)


def ensemble(method, *segments, inputs=("a", "b"), before="", treatment=None, threshold=None, **attributes):
    """Each segment is a model, or a model with its predicate and then its weight."""
    parts = [(each,) if isinstance(each, str) else each for each in segments]
    members = (
        tag(
            "Segment",
            when(rest[0] if rest else "True"),
            member,
            weight=rest[1] if rest[1:] else None,
            id=number,
        )
        for number, (member, *rest) in enumerate(parts, 1)
    )
    settings = {
        "multipleModelMethod": method,
        "missingPredictionTreatment": treatment,
        "missingThreshold": threshold,
    }
    return model("MiningModel", before + tag("Segmentation", *members, **settings), inputs, **attributes)


def outputs(**features):
    """Each OutputField's name, and its feature or its attributes."""
    fields = {name: {"feature": each} if isinstance(each, str) else each for name, each in features.items()}
    return tag("Output", *(tag("OutputField", name=name, **each) for name, each in fields.items()))


def ref(name):
    return tag("FieldRef", field=name)


def constant(value, data_type=None):
    return tag("Constant", escape(str(value)), dataType=data_type)


def call(function, *arguments, **attributes):
    """A string argument that is no markup names a field, and a number is a constant."""
    parts = [
        constant(each) if not isinstance(each, str) else each if each.startswith("<") else ref(each)
        for each in arguments
    ]
    return tag("Apply", *parts, function=function, **attributes)


def neural_field(name):
    return tag("DerivedField", ref(name), optype="continuous", dataType="double")


def neuron(name, bias=None, **weights):
    links = (tag("Con", **{"from": each}, weight=weight) for each, weight in weights.items())
    return tag("Neuron", *links, id=name, bias=bias)


def read(markup, fields=("a", "b", "y"), **settings):
    return pmmlfi.read(document(markup, fields, **settings))


def predict(markup, fields=("a", "b", "y"), dictionary="", **columns):
    """The predictions, as a list for each column, with None for missing."""
    scorer = pmmlfi.Scorer(read(markup, fields, dictionary=dictionary))
    rows = pd.DataFrame(columns, dtype=object)
    rows = rows.assign(
        **{each.name: 0 for each in scorer.compiled.inputs if each.name not in rows and not each.is_optional}
    )
    found = scorer.predict(rows, probabilities=True)
    return {name: each.astype(object).where(each.notna(), None).tolist() for name, each in found.items()}


def text_index(term, *normalisations, **settings):
    return tag("TextIndex", *normalisations, term, **{"textField": "note", **settings})


def term_fields(weights, text="note"):
    """The markup for each term and its weight, as sklearn2pmml writes it; and the names of the fields."""
    parameters = [tag("ParameterField", name=name) for name in ("document", "term", "weight")]
    body = call("*", text_index(ref("term"), textField="document"), "weight")
    function = tag("DefineFunction", *parameters, body, name="tf-idf", optype="continuous", dataType="double")
    calls = {
        f"tf-idf({text}, {term})": call("tf-idf", text, constant(term, "string"), constant(weight, "double"))
        for term, weight in weights.items()
    }
    return function + "".join(derived(name, expression=each) for name, each in calls.items()), list(calls)


def weighted(coefficients, *others, intercept=0, category=None):
    """A RegressionTable, for fields whose names are no keywords."""
    terms = (tag("NumericPredictor", name=name, coefficient=value) for name, value in coefficients.items())
    return tag("RegressionTable", *terms, *others, intercept=intercept, targetCategory=category)
