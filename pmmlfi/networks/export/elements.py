"""PMML's small elements, with no namespace as their root declares it, and a file of them in memory."""

import io
from collections.abc import Iterable, Mapping

from lxml import etree

from pmmlfi.document.xml import Element
from pmmlfi.errors import UnsupportedError

NUMBER = {"optype": "continuous", "dataType": "double"}


def named_bytes(content: bytes, name: str) -> io.BytesIO:
    """A file in memory that messages call by a name."""
    file = io.BytesIO(content)
    file.name = name
    return file


def element(tag: str, /, *children: Element, text: object = None, **attributes: object) -> Element:
    """Attributes that are None are left out."""
    values = {name: str(value) for name, value in attributes.items() if value is not None}
    try:
        made = etree.Element(tag, values)
        made.text = None if text is None else str(text)
    except ValueError:
        content = next(each for each in (*values.values(), str(text)) if not each.isprintable())
        raise UnsupportedError(f"{content!r} holds a control character, which XML cannot.") from None
    made.extend(children)
    return made


def field_ref(name: str) -> Element:
    return element("FieldRef", field=name)


def constant(value: str | float) -> Element:
    if isinstance(value, str):
        return element("Constant", text=value, dataType="string")
    return element("Constant", text=float(value), dataType="double")


def apply(function: str, *arguments: Element) -> Element:
    return element("Apply", *arguments, function=function)


def derived_number(name: str | None, expression: Element) -> Element:
    return element("DerivedField", expression, name=name, **NUMBER)


def inline_table(rows: Iterable[Mapping[str, object]]) -> Element:
    cells = ([element(column, text=value) for column, value in row.items()] for row in rows)
    return element("InlineTable", *(element("row", *row) for row in cells))
