"""The one XML parser, and the encoding of the bytes that it is given."""

import codecs
import re
from typing import TypeAlias

from lxml import etree

from pmmlfi.errors import InvalidMarkupError, UnsupportedError

Element: TypeAlias = etree._Element

# What may look like tags but is not. Byte scans match these first, to step over them.
# One left open runs to the end, or else a file full of openings would take quadratic time.
NOT_TAGS = rb"!--.*?(?:-->|\Z)|!\[CDATA\[.*?(?:\]\]>|\Z)|\?.*?(?:\?>|\Z)"
PREFIX = rb"(?:[^\s<>/:!?]++:)?+"
# The rest of a tag after its name. A quoted value may hold ">".
TAG_REST = rb"""(?:[^>"']++|"[^"]*+"|'[^']*+')*+>"""

# XML 1.0, appendix F: the first bytes tell UTF-16, and the declaration tells the rest.
_UTF_16 = {b"\xff\xfe": "utf-16-le", b"<\0": "utf-16-le", b"\xfe\xff": "utf-16-be", b"\0<": "utf-16-be"}
_DECLARATION = re.compile(rb"""<\?xml[^>]*?encoding\s*=\s*["'](?!(?i:utf-?16))([\w.-]+)""")

MAX_DEPTH = 2048  # libxml2's own limit


def to_utf8(content: bytes, name: str) -> tuple[bytes, str]:
    """The document as UTF-8, with any byte order mark kept, and the encoding to write it back in."""
    declared = _DECLARATION.match(content)
    try:
        encoding = codecs.lookup(_UTF_16.get(content[:2], declared[1].decode() if declared else "utf-8")).name
        return content if encoding == "utf-8" else content.decode(encoding).encode(), encoding
    except (LookupError, UnicodeError) as error:
        raise InvalidMarkupError(f"{name}: is not in an encoding that it declares: {error}.") from error


class _BuildNothing:
    def close(self) -> None:
        return None


def _parser(target: object = None) -> etree.XMLParser:
    return etree.XMLParser(  # type: ignore[call-overload, no-any-return]
        encoding="utf-8",
        resolve_entities="internal",
        load_dtd=False,
        no_network=True,
        huge_tree=True,
        target=target,
    )


def parse(content: bytes | memoryview, name: str) -> Element:
    """Parse UTF-8. External entities and DTDs are never loaded."""
    parser = _parser()
    try:
        return etree.fromstring(content, parser)
    except etree.XMLSyntaxError as error:
        raise _explain(error, name) from error


def attribute_value(written: str) -> str:
    """What a value in double quotes stands for, once its references are replaced."""
    return parse(f'<a b="{written}"/>'.encode(), "").get("b", "")


def is_well_formed(content: bytes | memoryview) -> bool:
    """Check without building a tree, which is several times faster than parsing."""
    parser = _parser(_BuildNothing())
    try:
        etree.fromstring(content, parser)
    except etree.XMLSyntaxError:
        return False
    return not parser.error_log.filter_from_errors()


def _explain(error: etree.XMLSyntaxError, name: str) -> InvalidMarkupError | UnsupportedError:
    place = f"{name}, line {error.lineno or 1}"
    cause = re.sub(r",\s*line \d+, column \d+$", "", str(error.msg)).strip().rstrip(".")
    if "Excessive depth" in cause:
        return UnsupportedError(f"{place}: elements nest deeper than the limit of {MAX_DEPTH:,} levels.")
    if "amplification" in cause:
        return UnsupportedError(f"{place}: entities expand past the limit of five times the text read.")
    hint = " The file may be cut short." if "Premature end" in cause else ""
    return InvalidMarkupError(f"{place}: not well-formed XML: {cause}.{hint}")


def local_name(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


def children(element: Element) -> list[Element]:
    """The child elements, without comments and Extensions."""
    return [child for child in element.iterchildren("*") if child.tag != "Extension"]
