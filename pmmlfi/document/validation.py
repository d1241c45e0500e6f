"""Schema checks: of what pmmlfi reads and writes, and of a whole document against the user's XSD."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache, lru_cache, partial
from importlib import import_module
from typing import TYPE_CHECKING, Literal, NamedTuple

from lxml import etree

from pmmlfi.document import stated
from pmmlfi.document.outline import Outline
from pmmlfi.document.pmml import PmmlFile
from pmmlfi.document.xml import Element, local_name, parse
from pmmlfi.errors import DataError, UnsupportedError
from pmmlfi.files import GIB, FilePath, read_bytes

if TYPE_CHECKING:
    import xmlschema

VERSIONS = ("3.0", "3.1", "3.2", "4.0", "4.1", "4.2", "4.3", "4.4")
_VENDOR_OWNERS = """.//*[not(ancestor::*[local-name() = 'Extension' or local-name() = 'row'])][
    (. | @*)[starts-with(local-name(), 'x-') or starts-with(local-name(), 'X-')] or @*[starts-with(., 'x-')]
] | self::*[@*[starts-with(local-name(), 'x-')]]"""
# Attributes whose choices vendors extend, each with a standard choice to stand in for theirs.
_STANDARD_CHOICES = {
    "multipleModelMethod": "sum",
    "missingValueTreatment": "asIs",
    "invalidValueTreatment": "asIs",
    "missingValueStrategy": "none",
    "normalizationMethod": "none",
    "activationFunction": "identity",
    "feature": "predictedValue",
    "usageType": "active",
    "dataType": "string",
}

# The line and text of each error in a document.
_Validator = Callable[[Element], list[tuple[int, str]]]


class Problem(NamedTuple):
    """One thing that `validate` found. A note is about vendor markup, and is no fault."""

    file: str
    line: int
    severity: Literal["error", "note"]
    message: str


def validate(file: PmmlFile, xsd: FilePath | None = None) -> list[Problem]:
    """Check each MiningSchema and the tables in it; with `xsd`, the whole document too."""
    if not isinstance(xsd, str | os.PathLike | None):
        raise DataError(f"`xsd=` must be the path of a schema, not {type(xsd).__name__}.")
    outline = file.current_outline()
    found = list(_check_document(outline, xsd) if xsd else _check_mining_schemas(outline, file.version))
    for schema in outline.root.iter("MiningSchema"):
        extensions = {"importance-table": stated.importance_table, "provenance": stated.provenance_element}
        for name, find in extensions.items():
            if (element := find(schema)) is not None:
                found += _check(outline, element, name)
    return sorted(_without_repeated_notes(found), key=lambda problem: problem.line)


def _check_mining_schemas(outline: Outline, version: str) -> Iterator[Problem]:
    if version not in VERSIONS:
        if version:
            raise UnsupportedError(f"{outline.name}: is PMML {version}; pmmlfi has schemas for 3.0 to 4.4.1.")
        version = VERSIONS[-1]
        yield Problem(outline.name, outline.line(outline.root), "note", f"No version: checked as {version}.")
    for schema in outline.root.iter("MiningSchema"):
        if next(schema.iterancestors("Extension"), None) is None:
            yield from _check(outline, schema, f"mining-schema-{version.replace('.', '-')}")


def _check(outline: Outline, element: Element, schema_name: str) -> Iterator[Problem]:
    # xmlschema explains best but is slow, so it is asked only about what libxml2 rejects.
    if _quick_schema(schema_name).validate(element):
        return
    copy = etree.fromstring(etree.tostring(element, with_tail=False), etree.XMLParser(huge_tree=True))
    originals = dict(zip(copy.iter("*"), element.iter("*"), strict=True))
    for each, original in originals.items():
        each.tag = original.tag
    for owner, name in _remove_vendor_markup(copy):
        yield Problem(outline.name, outline.line(originals[owner]), "note", _vendor_note(name))
    faults = {}  # one bad value can break several rules; the last is the plainest
    for error in _own_schema(schema_name).iter_errors(copy):  # type: ignore[arg-type]
        child = getattr(error, "invalid_child", None)
        culprit = originals.get(error.elem if child is None else child, element)  # type: ignore[arg-type]
        reason = " ".join((error.reason or error.message).split()).rstrip(".")
        faults[culprit, reason.partition(": ")[0]] = reason
    for (culprit, _), reason in faults.items():
        yield Problem(outline.name, outline.line(culprit), "error", f"{local_name(culprit)}: {reason}.")


def _remove_vendor_markup(root: Element) -> list[tuple[Element, str]]:
    removed = []
    for element in root.xpath(_VENDOR_OWNERS):
        for name, value in element.items():
            if name.lower().startswith("x-"):
                removed.append((element, name))
                del element.attrib[name]
            elif value.startswith("x-") and name in _STANDARD_CHOICES:
                removed.append((element, value))
                element.set(name, _STANDARD_CHOICES[name])
        if local_name(element).lower().startswith("x-"):
            removed.append((element, local_name(element)))
            element.getparent().remove(element)
    return removed


def _check_document(outline: Outline, xsd: FilePath) -> Iterator[Problem]:
    errors_in, namespace = _users_schema(str(xsd), read_bytes(xsd, str(xsd), GIB)[0])
    if outline.namespace != namespace:
        message = f"The document's namespace is {outline.namespace!r}, but the schema's is {namespace!r}."
        yield Problem(outline.name, outline.line(outline.root), "error", message)
        return
    root = parse(outline.content, outline.name)
    if not errors_in(root):
        return
    # An unexpected element hides its later siblings from the validator, so vendor markup is taken out.
    for element, name in _remove_vendor_markup(root):
        yield Problem(outline.name, element.sourceline or 0, "note", _vendor_note(name))
    for line, message in errors_in(root):
        yield Problem(outline.name, line, "error", message.replace(f"{{{namespace}}}", ""))


def _vendor_note(name: str) -> str:
    return f"{name} is vendor markup, outside the PMML standard."


def _without_repeated_notes(problems: list[Problem]) -> Iterator[Problem]:
    counts = Counter(problem.message for problem in problems if problem.severity == "note")
    for problem in problems:
        if problem.severity == "error":
            yield problem
        elif count := counts.pop(problem.message, 0):
            times = f" It occurs {count} times." if count > 1 else ""
            yield problem._replace(message=problem.message + times)


def _schema_path(name: str) -> str:
    # Not by importlib.resources, whose import would add a tenth to `validate` on a small file.
    return f"{import_module('pmmlfi.schemas').__path__[0]}/{name}.xsd"


@cache
def _quick_schema(name: str) -> etree.XMLSchema:
    return etree.XMLSchema(file=_schema_path(name))


@cache
def _own_schema(name: str) -> xmlschema.XMLSchema10:
    import xmlschema

    return xmlschema.XMLSchema10(_schema_path(name))


@lru_cache(maxsize=16)
def _users_schema(path: str, content: bytes) -> tuple[_Validator, str]:
    """A validator for the user's XSD, and its target namespace."""
    try:
        parser = etree.XMLParser(resolve_entities="internal", no_network=True)
        xsd = etree.fromstring(content, parser, base_url=path)
        return partial(_libxml2_errors, etree.XMLSchema(xsd)), xsd.get("targetNamespace", "")
    except (OSError, etree.XMLSyntaxError, etree.XMLSchemaParseError) as error:
        if "not determinist" not in str(error):
            raise DataError(f"{path}: cannot be used as a schema: {error}") from error
    import xmlschema  # libxml2 refuses the DMG's 3.0 schema for an ambiguous content model

    lax = xmlschema.XMLSchema10(path, validation="lax", allow="local")
    return (
        lambda root: [(e.sourceline or 0, f"{e.path}: {e.reason}") for e in lax.iter_errors(root)],
        lax.target_namespace,
    )


def _libxml2_errors(schema: etree.XMLSchema, root: Element) -> list[tuple[int, str]]:
    return [] if schema.validate(root) else [(each.line, each.message) for each in schema.error_log]
