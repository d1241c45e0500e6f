"""A PMML file in memory: its bytes, its models, and the edits not yet written."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import BinaryIO

from pmmlfi.document.model import Model, models_in
from pmmlfi.document.outline import Outline
from pmmlfi.document.stated import Annotation
from pmmlfi.document.xml import to_utf8
from pmmlfi.errors import DataError, InvalidMarkupError, UnsupportedError, listing
from pmmlfi.files import GIB, FilePath, read_bytes, write_atomically

MAX_BYTES = 2 * GIB

Source = FilePath | bytes | BinaryIO


class NoModel(Model):
    """Stands for the model in a file that holds transformations only. Every DataField is an input of it."""

    def __init__(self, outline: Outline) -> None:
        super().__init__(outline.root, outline)
        for field in outline.root.iterfind("DataDictionary/DataField"):
            self.schema.append(self.schema.makeelement("MiningField", name=outline.required(field, "name")))


class PmmlFile:
    """`model` picks one of several top-level models, by 1-based position or by name."""

    def __init__(self, source: Source, model: int | str | None = None) -> None:
        is_path = isinstance(source, str | os.PathLike)
        if not (is_path or isinstance(source, bytes) or hasattr(source, "read")):
            raise DataError(f"PMML is read from a path, bytes or a binary file, not {type(source).__name__}.")
        if isinstance(source, str) and source.lstrip().startswith("<"):
            raise DataError("A string is taken for a path. To read PMML from text, encode it as bytes.")
        self.name = str(source if is_path else getattr(source, "name", "<bytes>"))
        content, self._gzipped = read_bytes(source, self.name, MAX_BYTES)
        content, self._encoding = to_utf8(content, self.name)
        self.outline = Outline(content, self.name)
        self.models = [Model(element, self.outline) for element in models_in(self.outline.root)]
        self.choice = model  # None unless the user picked a model
        self.model = self._pick(model)
        self._edits: dict[int, tuple[slice, bytes]] = {}

    @property
    def version(self) -> str:
        """The PMML version, such as `4.2`. The namespace outranks the attribute, as it does in a schema."""
        claims = (self.outline.namespace.rpartition("PMML")[2], self.outline.root.get("version", ""))
        found = (re.search(r"(\d)[._](\d)", claim) for claim in claims)
        return next((f"{match[1]}.{match[2]}" for match in found if match), "")

    def require_model(self) -> None:
        """Refuse a file that holds transformations only."""
        if not self.models:
            raise UnsupportedError(
                f"{self.name}: holds transformations but no model, so it has no importances."
            )

    def replace_importances(self, annotations: Mapping[Model, Annotation]) -> None:
        """Replace all that each model states. Either every model changes or none does."""
        from pmmlfi.document.rewriting import rewrite_schema

        self.require_model()
        # Up to 4.2 an importance is an xs:decimal, which has no exponent.
        decimal_only = min(self.version, self.outline.root.get("version", "4.3")) < "4.3"
        rewritten = {m: rewrite_schema(m, each, decimal_only=decimal_only) for m, each in annotations.items()}
        for model, (span, markup) in rewritten.items():
            model.stated_in = self.outline.fragment(markup, model.schema)
            self._edits[span.start] = span, markup

    def current_outline(self, *, skip_trees: bool = True) -> Outline:
        """The outline of the document as it would be written now."""
        if skip_trees and not self._edits:
            return self.outline
        return Outline(self.to_utf8(), self.name, skip_trees=skip_trees)

    def to_utf8(self) -> bytes:
        return b"".join(self._pieces()) if self._edits else self.outline.content

    def to_bytes(self) -> bytes:
        """The document in its own encoding, not gzipped."""
        if self._encoding == "utf-8":
            return self.to_utf8()
        return self.to_utf8().decode().encode(self._encoding, "xmlcharrefreplace")

    def write(self, path: FilePath) -> None:
        """Write atomically. A path that ends in `.gz`, or that a gzipped file came from, is gzipped."""
        if not isinstance(path, str | os.PathLike):
            raise DataError(f"write takes a path, not {type(path).__name__}. For the content, call to_bytes.")
        if str(path).lower().endswith(".gz") or (self._gzipped and str(path) == self.name):
            import gzip

            write_atomically(path, [gzip.compress(self.to_bytes(), compresslevel=6, mtime=0)])
        else:
            write_atomically(path, self._pieces() if self._encoding == "utf-8" else [self.to_bytes()])

    def _pieces(self) -> Iterator[bytes | memoryview]:
        content, position = memoryview(self.outline.content), 0
        for start, (span, markup) in sorted(self._edits.items()):
            yield content[position:start]
            yield markup
            position = span.stop
        yield content[position:]

    def _pick(self, choice: int | str | None) -> Model:
        if not self.models:
            if choice is None and self.outline.root.find("TransformationDictionary/DerivedField") is not None:
                return NoModel(self.outline)
            raise InvalidMarkupError(f"{self.name}: the document holds no model with a MiningSchema.")
        by_name = {model.name: model for model in reversed(self.models) if model.name}
        choices = by_name | {str(number): model for number, model in enumerate(self.models, 1)}
        key = "1" if choice is None else str(choice)
        if key not in choices:
            raise DataError(
                f"{self.name}: there is no model {key!r}. Choose from {listing(sorted(choices))}."
            )
        return choices[key]
