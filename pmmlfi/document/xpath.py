"""XPath 1.0 over a document, with no namespace prefixes needed."""

import math
import re
from collections.abc import Mapping

from lxml import etree

from pmmlfi.document.pmml import PmmlFile
from pmmlfi.document.stated import PROVENANCE_NAMESPACE, TABLE_NAMESPACE
from pmmlfi.document.xml import local_name
from pmmlfi.errors import DataError

XPathResult = list[str] | str | float | bool

_LITERAL = r"""'[^']*'|"[^"]*\""""
# Group 1 is what must stay: a string, or an attribute's prefix. The other match is an element's prefix.
_ELEMENT_PREFIX = re.compile(rf"({_LITERAL}|@[\w.-]+:)|(?<![\w.$-])[A-Za-z_][\w.-]*:(?!:)")
# Paths of plain names, filtered by position or attributes, that end in an attribute. They never read text,
# so they cannot see into a tree body unless they name one of its elements.
_FILTER = rf"\[(?:@[\w-]+|\$\w+|{_LITERAL}|\d\.?|[\s=!<>]|(?<![\w-])(?:and|or)(?![\w-]))++\]"
_ATTRIBUTE_PATH = re.compile(rf"(?:(?:count|sum|string|number)\()?(?://?\w+(?:{_FILTER})*)+/@[\w-]+\)?")
_STEP = re.compile(rf"{_LITERAL}|/(\w+)")


def evaluate(file: PmmlFile, expression: str, variables: Mapping[str, str | float | bool]) -> XPathResult:
    """A node set as a list of strings (elements with children or no text as XML); else the plain value."""
    if not isinstance(expression, str):
        raise DataError(f"An XPath is a string, not {type(expression).__name__}.")
    path = _ELEMENT_PREFIX.sub(lambda match: match[1] or "", expression).strip()
    steps = filter(None, _STEP.findall(path))
    in_outline = _ATTRIBUTE_PATH.fullmatch(path) and not any(map(file.outline.bodies_mention, steps))
    root = file.current_outline(skip_trees=bool(in_outline)).root

    prefixes = {prefix: uri for prefix, uri in root.nsmap.items() if prefix}
    foreign = {TABLE_NAMESPACE, PROVENANCE_NAMESPACE, *prefixes.values()}
    renamed = [(element, element.tag) for element in root.iter(*(f"{{{uri}}}*" for uri in foreign))]
    try:
        for element, _ in renamed:
            element.tag = local_name(element)
        result = etree.XPath(path, namespaces=prefixes, smart_strings=False)(root, **variables)
        return [_text(node) for node in result] if isinstance(result, list) else result
    except (etree.XPathError, TypeError, ValueError) as error:
        raise DataError(f"The XPath {expression!r} cannot be run: {error}.") from error
    finally:
        for element, tag in renamed:
            element.tag = tag


def as_lines(result: XPathResult) -> list[str]:
    """A result spelled as XPath's string() spells it."""
    if isinstance(result, bool):
        return [str(result).lower()]
    if isinstance(result, float):
        return ["NaN" if math.isnan(result) else repr(result).removesuffix(".0").replace("inf", "Infinity")]
    return result if isinstance(result, list) else [result]


def _text(node: object) -> str:
    if not etree.iselement(node):
        return str(node)
    if len(node) == 0 and node.text and node.text.strip():
        return node.text
    markup = etree.tostring(node, encoding="unicode", with_tail=False)
    return re.sub(r">\s+<", "><", re.sub(r' xmlns(?::[\w.-]+)?="[^"]*"', "", markup))
