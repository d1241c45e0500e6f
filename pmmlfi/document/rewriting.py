"""Rewriting one MiningSchema as bytes, so that a diff shows nothing but importances."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from pmmlfi.document import stated
from pmmlfi.document.model import Model
from pmmlfi.document.provenance import Provenance, spelled
from pmmlfi.document.stated import Annotation
from pmmlfi.document.xml import NOT_TAGS, TAG_REST
from pmmlfi.errors import DataError, UnsupportedError

_TAG = re.compile(rb"<(?:%s|(/?)([^\s<>/]++)%s)" % (NOT_TAGS, TAG_REST), re.DOTALL)
_ATTRIBUTE = re.compile(rb"""\s+([^\s=]+)\s*=\s*(["'])(.*?)\2""", re.DOTALL)
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_ESCAPES = str.maketrans(
    {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "\n": "&#10;", "\r": "&#13;", "\t": "&#9;"}
)
_OUR_EXTENSIONS = (stated.TABLE_EXTENSION, stated.PROVENANCE_EXTENSION)
# libxml2 rejects an xs:decimal of more than 24 digits.
_DECIMAL_PLACES = 23

# A line of new markup and its depth below the MiningSchema's children.
_Line = tuple[int, str]


class _Child(NamedTuple):
    """A child of the MiningSchema, as offsets: its leading white space, start tag and end."""

    lead: int
    start: int
    tag_end: int
    end: int


def rewrite_schema(model: Model, annotation: Annotation, *, decimal_only: bool) -> tuple[slice, bytes]:
    """The span of the model's MiningSchema in the file, and the bytes that replace it."""
    if not model.mining_fields:
        raise UnsupportedError(f"{model.place}: this {model.kind} has no MiningField to hold an importance.")
    content, start = model.outline.content, model.outline.offset(model.schema)
    spans, end = _scan(content, start)
    elements = list(model.schema.iterchildren("*"))
    if len(elements) != len(spans):
        raise UnsupportedError(f"{model.place}: entities hold part of the MiningSchema. Expand them.")

    prefix = content[start + 1 : content.index(b"MiningSchema", start)].decode()
    pieces: list[bytes] = []
    position, inserted = start, False
    for element, span in zip(elements, spans, strict=True):
        pieces.append(content[position : span.lead])
        position = span.end
        if element.tag == "MiningField":
            if not inserted:  # Extensions come before the first MiningField
                lines = list(_table_lines(annotation.features, prefix, model.schema.nsmap.get("data")))
                if annotation.provenance:
                    lines += _provenance_lines(annotation.provenance, prefix)
                pieces.append(_indent(lines, _space_before(content, start), content[span.lead : span.start]))
                inserted = True
            value = annotation.fields.get(element.get("name", ""))
            text = _number(value, decimal_only) if value else None
            tag = _with_importance(content[span.start : span.tag_end], text)
            pieces += [content[span.lead : span.start], tag, content[span.tag_end : span.end]]
        elif element.get("name") not in _OUR_EXTENSIONS:
            pieces.append(content[span.lead : span.end])
    return slice(start, end), b"".join([*pieces, content[position:end]])


def _scan(content: bytes, start: int) -> tuple[list[_Child], int]:
    """The children of the element that begins at `start`, and where it ends."""
    spans: list[_Child] = []
    depth = 0
    for tag in _TAG.finditer(content, start):
        is_end_tag, name = tag.groups()
        if not name:
            continue
        if not is_end_tag:
            depth += 1
            if depth == 2:
                opening = tag
        if is_end_tag or tag[0].endswith(b"/>"):
            depth -= 1
            if depth == 1:
                lead = opening.start() - len(_space_before(content, opening.start()))
                spans.append(_Child(lead, opening.start(), opening.end(), tag.end()))
            elif depth == 0:
                break
    return spans, tag.end()


def _space_before(content: bytes, offset: int) -> bytes:
    start = offset
    while content[start - 1] in b" \t\r\n":
        start -= 1
    return content[start:offset]


def _indent(lines: Sequence[_Line], before_schema: bytes, before_field: bytes) -> bytes:
    """Lay out lines as the file does: its line end, its first field's margin, its step of indentation."""
    layout = re.search(rb"(\r\n|\n|\r)([ \t]*)\Z", before_field)
    line_end, margin = layout.groups() if layout else (b"", b"")
    outer = before_schema.splitlines()[-1] if before_schema.endswith((b" ", b"\t")) else b""
    step = margin.removeprefix(outer) if margin.startswith(outer) else margin[:1]
    margin_text, step_text = (line_end + margin).decode(), step.decode()
    return "".join(margin_text + step_text * depth + text for depth, text in lines).encode()


def _with_importance(tag: bytes, text: str | None) -> bytes:
    attributes = list(_ATTRIBUTE.finditer(tag))
    old = next((attribute for attribute in attributes if attribute[1] == b"importance"), None)
    if old is not None:
        start, end = old.span(3) if text else old.span()
        return tag[:start] + (text or "").encode() + tag[end:]
    if text is None:
        return tag
    end, quote = attributes[-1].end(), attributes[-1][2]
    return b"%s importance=%s%s%s%s" % (tag[:end], quote, text.encode(), quote, tag[end:])


def _number(value: float, decimal_only: bool) -> str:
    text = str(float(value))
    if decimal_only and "e" in text:
        from decimal import Decimal

        whole, _, fraction = format(Decimal(text), "f").partition(".")
        return f"{whole}.{fraction[:_DECIMAL_PLACES] or 0}"
    return text


def _table_lines(
    rows: Sequence[tuple[str, float]], prefix: str, data_namespace: str | None
) -> Iterator[_Line]:
    is_declared = data_namespace == stated.TABLE_NAMESPACE
    declaration = "" if is_declared else f' xmlns:data="{stated.TABLE_NAMESPACE}"'
    yield 0, f'<{prefix}Extension name="{stated.TABLE_EXTENSION}">'
    yield 1, f"<{prefix}InlineTable{declaration}>"
    for name, value in stated.summary_statistics([float(value) for _, value in rows]).items():
        yield 2, f'<{prefix}Extension name="{name}" value="{value}"/>'
    for name, value in rows:
        yield 2, f"<{prefix}row>"
        yield 3, f"<data:name>{_escape(name)}</data:name>"
        yield 3, f"<data:importance>{float(value)}</data:importance>"
        yield 2, f"</{prefix}row>"
    yield 1, f"</{prefix}InlineTable>"
    yield 0, f"</{prefix}Extension>"


def _provenance_lines(provenance: Provenance, prefix: str) -> Iterator[_Line]:
    settings = _attributes(
        {"version": provenance.version, "method": provenance.method, **provenance.settings}
    )
    yield 0, f'<{prefix}Extension name="{stated.PROVENANCE_EXTENSION}" extender="pmmlfi">'
    # With a prefix, because JPMML refuses a document in which any default namespace is not PMML's.
    yield 1, f'<pmmlfi:Provenance xmlns:pmmlfi="{stated.PROVENANCE_NAMESPACE}"{settings}>'
    if provenance.fit:
        yield 2, f"<pmmlfi:Fit{_attributes(provenance.fit._asdict())}/>"
    for measure in provenance.measures:
        yield 2, f"<pmmlfi:Measure{_attributes(measure._asdict())}/>"
    yield 1, "</pmmlfi:Provenance>"
    yield 0, f"</{prefix}Extension>"


def _attributes(values: Mapping[str, object]) -> str:
    return "".join(f' {name}="{_escape(text)}"' for name, text in spelled(values).items())


def _escape(text: str) -> str:
    if _NOT_XML.search(text):
        raise DataError(f"The name {text!r} holds a character that XML cannot store.")
    return text.translate(_ESCAPES)
