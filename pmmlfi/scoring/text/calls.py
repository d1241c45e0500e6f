"""Calls of the `tf` and `tf-idf` functions that exporters define.

A file has one for each of many thousand terms, so each becomes one step, without compiling the function's
body and arguments again. Any other function gives the same result by the usual way.
"""

from typing import NamedTuple

from pmmlfi.document.xml import Element, children
from pmmlfi.scoring.builder import Column
from pmmlfi.scoring.features import Resolver
from pmmlfi.scoring.markup import ModelMarkup, text_in
from pmmlfi.scoring.text.index import constant_term

# The arguments of such a call, each with its dataType.
_ARGUMENTS = [("FieldRef", None), ("Constant", "string"), ("Constant", "double")]


class _TermFunction(NamedTuple):
    text_index: Element
    arguments: int
    data_type: str


def term_call(markup: ModelMarkup, call: Element, definition: Element, resolve: Resolver) -> Column | None:
    """The result of `tf(text, "term")` or `tf-idf(text, "term", weight)`. None for any other call."""
    function = markup.build.once(("term function", definition), lambda: _term_function(markup, definition))
    if function is None or len(call.attrib) > 1:
        return None
    arguments = children(call)
    found = [(each.tag, each.get("dataType")) for each in arguments]
    if found != _ARGUMENTS[: function.arguments] or any(len(each.attrib) != 1 for each in arguments):
        return None
    text, term, *weight = arguments
    if weight and not text_in(weight[0]).strip():
        return None
    factor = markup.to_number(text_in(weight[0]), weight[0]) if weight else None
    document = resolve(markup.text(text, "field"), text)
    column = constant_term(markup, function.text_index, document, text_in(term), factor)
    return markup.build.cast(column, function.data_type or column.type)


def _term_function(markup: ModelMarkup, definition: Element) -> _TermFunction | None:
    *parameters, body = children(definition) or [definition]
    names = [each.get("name") for each in parameters]
    if len(names) == 3 and dict(body.attrib) == {"function": "*"} and len(children(body)) == 2:
        body, weight = children(body)
        if not _refers_to(weight, names[2]):
            return None
    elif len(names) != 2:
        return None
    typed = zip(parameters, ("string", "string", "double"), strict=False)
    if body.tag != "TextIndex" or any(each.get("dataType", usual) != usual for each, usual in typed):
        return None
    terms = [each for each in children(body) if each.tag != "TextIndexNormalization"]
    if body.get("textField") != names[0] or len(terms) != 1 or not _refers_to(terms[0], names[1]):
        return None
    return _TermFunction(body, len(names), markup.data_type(definition, ""))


def _refers_to(expression: Element, name: str | None) -> bool:
    return expression.tag == "FieldRef" and dict(expression.attrib) == {"field": name}
