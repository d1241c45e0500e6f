"""Expressions as columns."""

from collections.abc import Callable

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.document.xml import Element, children
from pmmlfi.lineage.scope import referenced_names
from pmmlfi.scoring.builder import Column
from pmmlfi.scoring.context import ModelContext
from pmmlfi.scoring.faults import is_missing
from pmmlfi.scoring.features import Resolver
from pmmlfi.scoring.markup import text_in
from pmmlfi.scoring.text.calls import term_call
from pmmlfi.scoring.text.index import term_weight
from pmmlfi.scoring.transforms import functions, mappings
from pmmlfi.scoring.transforms.treatments import read_domain
from pmmlfi.scoring.values import read_number

_BESIDE_EXPRESSIONS = ("Value", "Interval", "ParameterField", "Decisions")


def derived(context: ModelContext, field: Element, resolve: Resolver) -> Column:
    """The expression in a DerivedField or the like, in the type that it declares."""
    parts = [each for each in children(field) if each.tag not in _BESIDE_EXPRESSIONS]
    if not parts:
        raise context.invalid(field, "has no expression")
    declared = context.data_type(field, "")
    column = expression(context, parts[0], resolve, declared)
    column = context.build.cast(column, declared or column.type)
    if field.find("Value") is not None:
        column = column._replace(domain=read_domain(context, field, column.type))
    return column


def expression(context: ModelContext, element: Element, resolve: Resolver, wanted: str = "") -> Column:
    """`wanted` is the type for an expression that declares none and whose results are only text."""
    if element.tag not in _EXPRESSIONS:
        raise context.unsupported(element)
    return _EXPRESSIONS[str(element.tag)](context, element, resolve, wanted)


def named_input(context: ModelContext, element: Element) -> tuple[str, Column]:
    """An expression, or a nameless DerivedField, as numbers; and a name for it as a feature."""
    is_field = element.tag == "DerivedField"
    column = (derived if is_field else expression)(context, element, context.column)
    inner = context.first_child(element, "expression") if is_field else element
    category = inner.get("value") if inner.tag == "NormDiscrete" else None
    names = [context.features.name(name, category) for name in referenced_names(element)]
    return ":".join(names) or "constant(1.0)", context.build.numeric(column)


def _constant(context: ModelContext, element: Element, resolve: Resolver, wanted: str) -> Column:
    text, declared = text_in(element), context.data_type(element, "")
    if context.flag(element, "missing") or _is_empty(element):
        return context.build.constant(np.nan, declared or wanted or "boolean")
    if not declared and _names_numeric_parameter(context, text):
        return resolve(text, element)
    data_type = declared or ("string" if wanted == "string" else _type_of(text))
    return context.build.constant(context.literal(text, data_type, element), data_type)


def _is_empty(constant: Element) -> bool:
    """Whether a Constant holds no value. Blanks are a string, and so is nothing where it is declared one."""
    text, declared = text_in(constant), constant.get("dataType")
    return declared != "string" and not (text.strip() if declared else text)


def _names_numeric_parameter(context: ModelContext, text: str) -> bool:
    """SAS writes `<Constant>FMTWIDTH</Constant>` for a function's parameter of that name."""
    return any(
        each.get("name") == text and each.get("optype") == "continuous" and read_number(text) is None
        for function in context.compiler.calling[-1:]
        for each in function.iterchildren("ParameterField")
    )


def _type_of(text: str) -> str:
    digits = text.strip().lstrip("+-")
    # Python would also read such words as `Nan` and `inf`.
    if read_number(text) is None or (digits.isalpha() and digits not in ("NaN", "INF", "Infinity")):
        return "string"
    return "integer" if digits.isdigit() else "double"


def _text_index(context: ModelContext, element: Element, resolve: Resolver, _: str) -> Column:
    term = next(element.iterchildren(*_EXPRESSIONS), None)
    if term is None:
        raise context.invalid(element, "has no expression for its term")
    text = resolve(context.text(element, "textField"), element)
    return term_weight(context, element, text, expression(context, term, resolve, "string"))


def _apply(context: ModelContext, element: Element, resolve: Resolver, wanted: str) -> Column:
    name = context.text(element, "function")
    definition = context.compiler.functions.get(name)
    if definition is not None and (term := term_call(context, element, definition, resolve)):
        return term
    arguments = [expression(context, each, resolve) for each in children(element)]
    if definition is None:
        result = functions.call(context, element, arguments)
        _note_empty_operand(context, element)
    else:
        result = _call_defined(context, element, definition, arguments)
    # Both replace a result, so they are read in its type unless that would lose their fraction.
    texts = [element.get(key) or "0" for key in ("mapMissingTo", "defaultValue")]
    if result.type in ("integer", "boolean") and "double" in map(_type_of, texts):
        result = context.build.cast(result, "double")
    result = context.build.fill(result, context.optional(element, "defaultValue", result.type))
    if (missing := context.optional(element, "mapMissingTo", result.type)) is None:
        return result
    if name == "if" and definition is None:
        arguments = [functions.chosen_branch(context, *arguments)]
    return context.build.apply(
        _unless_missing, result, *arguments, type=result.type, lazy=True, missing=missing
    )


def _note_empty_operand(context: ModelContext, call: Element) -> None:
    """An exporter that fails to write a number leaves every score blank, and no row is to blame."""
    name = call.get("function")
    has_replacement = "mapMissingTo" in call.attrib or "defaultValue" in call.attrib
    if has_replacement or name not in ("+", "-", "*", "/", "pow"):
        return
    for constant in call.iterchildren("Constant"):
        if _is_empty(constant) and not context.flag(constant, "missing"):
            context.build.notes.append(
                f"{context.place(constant)}: the Constant is empty, so {name!r} gives a missing value in "
                "every row. The exporter may have failed to write a number."
            )


def _unless_missing(result: Floats, *arguments: Floats, missing: float) -> Floats:
    return np.where(np.any([is_missing(each) for each in arguments], axis=0), missing, result)


def _call_defined(
    context: ModelContext, call: Element, definition: Element, arguments: list[Column]
) -> Column:
    parameters = definition.findall("ParameterField")
    if len(parameters) != len(arguments):
        raise context.invalid(call, f"gives {len(arguments)} arguments to a function of {len(parameters)}")
    if definition in context.compiler.calling:
        raise context.unsupported(call, f" of {definition.get('name')!r}, a function that calls itself")
    bound = {}
    for parameter, argument in zip(parameters, arguments, strict=True):
        data_type = context.data_type(parameter, argument.type)
        bound[context.text(parameter, "name")] = context.build.cast(argument, data_type)

    def resolve(name: str, element: Element) -> Column:
        if name not in bound:
            raise context.invalid(element, f"refers to {name!r}, which is not a parameter of its function")
        return bound[name]

    context.compiler.calling.append(definition)
    try:
        key = (definition, *((column.slot, column.type) for column in bound.values()))
        return context.build.once(key, lambda: derived(context, definition, resolve))
    finally:
        context.compiler.calling.pop()


_EXPRESSIONS: dict[str, Callable[[ModelContext, Element, Resolver, str], Column]] = {
    "Constant": _constant,
    "FieldRef": mappings.field_ref,
    "NormContinuous": mappings.norm_continuous,
    "NormDiscrete": mappings.norm_discrete,
    "Discretize": mappings.discretize,
    "MapValues": mappings.map_values,
    "TextIndex": _text_index,
    "Apply": _apply,
}
