"""The derived fields that count a term in a text."""

from typing import NamedTuple

from pmmlfi.document.xml import Element, children
from pmmlfi.lineage.scope import Field, Scope


class TextTerm(NamedTuple):
    """A word or n-gram, and the name of the field in which it is counted."""

    text_field: str
    term: str


def text_terms(scope: Scope) -> dict[Field, TextTerm]:
    """The derived fields, in and around a model, that hold a TextIndex or call a function that does."""
    root = scope.model.outline.root
    if next(root.iter("TextIndex"), None) is None:
        return {}
    functions = {each.get("name"): each for each in root.iterfind("TransformationDictionary/DefineFunction")}
    positions = {name: _positions(function) for name, function in functions.items()}
    fields = [*scope.top.dictionary.values()]
    fields += [field for each in scope.top.walk() for field in each.derived.values()]
    terms = {field: _term(field.element, positions) for field in fields if field.element is not None}
    return {field: term for field, term in terms.items() if term is not None}


class _Positions(NamedTuple):
    """Which of a function's arguments are the text and the term."""

    text: int
    term: int


def _positions(function: Element) -> _Positions | None:
    parameters = [each.get("name") for each in function.iterchildren("ParameterField")]
    for index in function.iter("TextIndex"):
        text, term = index.get("textField"), index.xpath("string(FieldRef/@field)")
        if text in parameters and term in parameters:
            return _Positions(parameters.index(text), parameters.index(term))
    return None


def _term(field: Element, positions: dict[str | None, _Positions | None]) -> TextTerm | None:
    """The one term that a field counts. A sum of several terms is no term."""
    found = set()
    for element in field.iter("TextIndex", "Apply"):
        if element.tag == "TextIndex":
            text, term = element.get("textField"), element.find("Constant")
        elif (at := positions.get(element.get("function"))) and max(at) < len(children(element)):
            text, term = children(element)[at.text].get("field"), children(element)[at.term]
        else:
            continue
        if text is not None and term is not None and term.tag == "Constant":
            found.add(TextTerm(text, str(term.xpath("string()"))))
    return found.pop() if len(found) == 1 else None
