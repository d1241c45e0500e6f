"""Reading the markup that scoring depends on. What is not understood is refused, with its line."""

import re
from collections.abc import Collection
from functools import cached_property

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.document.outline import Outline
from pmmlfi.document.xml import Element, children, local_name
from pmmlfi.errors import InvalidMarkupError, UnsupportedError
from pmmlfi.lineage.scope import Scope
from pmmlfi.scoring.builder import Builder, Column
from pmmlfi.scoring.values import EXACT_INTEGERS, TYPES, read_number

# Only XML's four kinds of white space part the items: a no-break space does not.
_ARRAY_ITEM = re.compile(r'"((?:\\"|[^"])*)"|([^ \t\r\n]+)')


def attribute(element: Element, name: str) -> str | None:
    """An attribute, also as JPMML spells it in versions of PMML that lack it."""
    value = element.get(name)
    return element.get(f"x-{name}") if value is None else value


def first_stating(name: str, *elements: Element) -> Element:
    """The first element that has an attribute, or else the last, from which the others inherit it."""
    return next((each for each in elements if attribute(each, name) is not None), elements[-1])


def column_name(written: str) -> str:
    """A column of an InlineTable, as `Markup.table` names it."""
    return written.rpartition(":")[2]


def text_in(element: Element | None) -> str:
    """An element's own text, which comments may interrupt."""
    if element is None:
        return ""
    text = element.text or ""
    return text + "".join(each.tail or "" for each in element) if len(element) else text


def array_items(array: Element | None) -> list[str]:
    text = text_in(array)
    if text.isascii() and '"' not in text:
        return text.split()
    return [(bare or quoted).replace('\\"', '"') for quoted, bare in _ARRAY_ITEM.findall(text)]


class Markup:
    """Give `stub` to read a tree's body, which is parsed apart from the outline."""

    def __init__(self, outline: Outline, stub: Element | None = None) -> None:
        self.outline = outline
        self._stub = stub

    def place(self, element: Element) -> str:
        in_outline = element.getroottree().getroot() is self.outline.root
        return self.outline.place(element, None if in_outline else self._stub)

    def unsupported(self, element: Element, what: str = "") -> UnsupportedError:
        return UnsupportedError(f"{self.place(element)}: pmmlfi cannot score {local_name(element)}{what}.")

    def invalid(self, element: Element, cause: str) -> InvalidMarkupError:
        return InvalidMarkupError(f"{self.place(element)}: {local_name(element)} {cause}.")

    def text(self, element: Element, name: str) -> str:
        value = attribute(element, name)
        if value is None:
            raise self.invalid(element, f"has no {name} attribute")
        return value

    def number(self, element: Element, name: str, default: float | None = None) -> float:
        if default is not None and attribute(element, name) is None:
            return default
        return self.to_number(self.text(element, name), element)

    def to_number(self, text: str, element: Element) -> float:
        if (value := read_number(text)) is None:
            raise self.invalid(element, f"has {text!r} where a number belongs")
        return value

    def choice(self, element: Element, name: str, known: Collection[str], default: str | None = None) -> str:
        if default is not None and attribute(element, name) is None:
            return default
        value = self.text(element, name)
        if value.removeprefix("x-") not in known:
            raise self.unsupported(element, f" with {name}={value!r}")
        return value.removeprefix("x-")

    def flag(self, element: Element, name: str, default: bool = False) -> bool:
        return self.choice(element, name, ("true", "1", "false", "0"), str(int(default))) in ("true", "1")

    def child(self, element: Element, path: str) -> Element:
        found = element.find(path)
        if found is None:
            raise self.invalid(element, f"has no {path}")
        return found

    def one_or_more(self, element: Element, path: str) -> list[Element]:
        self.child(element, path)
        return element.findall(path)

    def first_child(self, element: Element, role: str) -> Element:
        if not (found := children(element)):
            raise self.invalid(element, f"has no {role}")
        return found[0]

    def numbers(self, holder: Element, size: int) -> Floats:
        """The Array or sparse array in an element."""
        if (array := holder.find("Array")) is not None:
            values = np.array(self._items(array, array))
            if len(values) != size:
                raise self.invalid(array, f"has {len(values)} values for {size} fields")
            return values
        sparse = self.first_child(holder, "Array")
        values = np.full(size, self.number(sparse, "defaultValue", 0.0))
        indices = self._items(sparse.find("Indices"), sparse)
        reals, integers = sparse.find("REAL-Entries"), sparse.find("INT-Entries")
        entries = self._items(reals, sparse) or self._items(integers, sparse)
        if len(indices) != len(entries) or not all(1 <= index <= size for index in indices):
            raise self.invalid(sparse, f"has indices that do not fit its entries or the {size} fields")
        values[np.array(indices, dtype=int) - 1] = entries
        return values

    def matrix(self, element: Element) -> Floats:
        """A Matrix that is written out in full."""
        self.choice(element, "kind", ("any",), "any")
        rows = [self._items(row, row) for row in element.iterfind("Array")]
        if len(set(map(len, rows))) != 1:
            raise self.unsupported(element, " that is sparse or has rows of different lengths")
        return np.array(rows)

    def table(self, holder: Element) -> list[dict[str, str]]:
        """The rows of the InlineTable in an element. Columns are named without their prefix."""
        if (locator := holder.find("TableLocator")) is not None:
            raise self.unsupported(locator)
        return [
            {local_name(cell): text_in(cell) for cell in row.iterchildren("*")}
            for row in holder.iterfind("InlineTable/row")
        ]

    def _items(self, holder: Element | None, array: Element) -> list[float]:
        return [self.to_number(item, array) for item in array_items(holder)]


class ModelMarkup(Markup):
    """The markup of one model, with its values read as its program holds them."""

    def __init__(self, scope: Scope, build: Builder) -> None:
        super().__init__(scope.model.outline, scope.model.element.find("Node"))
        self.scope = scope
        self.element = scope.model.element
        self.build = build

    @property
    def segment(self) -> Element:
        """The Segment that a member stands in."""
        segment = self.element.getparent()
        assert segment is not None
        return segment

    @property
    def segment_id(self) -> str:
        return self.segment.get("id") or str(self.scope.model.position)

    @cached_property
    def is_float32(self) -> bool:
        return self.choice(self.element, "mathContext", ("float", "double"), "double") == "float"

    def rounded(self, column: Column) -> Column:
        """A result in the precision of the model's arithmetic."""
        return self.build.cast(column, "float") if self.is_float32 else column

    def data_type(self, element: Element, default: str | None = None) -> str:
        spelling = "datatype" if "datatype" in element.attrib else "dataType"
        return self.choice(element, spelling, TYPES, default)

    def literal(self, text: str, data_type: str, element: Element) -> float:
        value = self.build.symbols.parse(text, data_type)
        if value is None:
            raise self.invalid(element, f"has {text!r} where a {data_type} belongs")
        return value

    def value_or(self, element: Element, name: str, data_type: str, default: float) -> float:
        value = self.optional(element, name, data_type)
        return default if value is None else value

    def optional(self, element: Element, name: str, data_type: str) -> float | None:
        """An attribute's value. An empty one is a value only as a string."""
        text = attribute(element, name)
        if text is None or (data_type != "string" and not text.strip()):
            return None
        return self.literal(text, data_type, element)

    def category(self, text: str, data_type: str, element: Element) -> float | None:
        """A value that a field is tested for. None if it is of another type, and so equals nothing."""
        value = self.build.symbols.parse(text, data_type)
        if value is not None and data_type == "integer" and abs(value) >= EXACT_INTEGERS:
            raise self.unsupported(element, f" that tells {text} from its neighbours: it is past 2^53")
        return value

    def is_level(
        self, column: Column, text: str, element: Element, *, missing_is_other: bool = False
    ) -> Column:
        """1 where a column has a value, and 0 where it has another."""
        value = self.category(text, column.type, element)
        return self.build.is_level(column, value, missing_is_other=missing_is_other)
