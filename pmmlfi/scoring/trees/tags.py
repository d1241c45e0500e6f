"""The markup of trees as arrays, with an entry for each tag.

A large forest has millions of tags, too many to visit in Python. The bodies, which are known to be
well-formed, are cut at each `<`, and Arrow takes the distinct tags apart. That is sound for plain markup:
no comments, CDATA or namespaces, and values in double quotes. lxml first rewrites any other as plain.
"""

import re
from collections.abc import Sequence
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from lxml import etree

from pmmlfi.arrays import Bools, Floats, Ints
from pmmlfi.document.outline import Outline
from pmmlfi.document.xml import Element, attribute_value
from pmmlfi.scoring.markup import Markup
from pmmlfi.scoring.values import read_number

# An array of str or None.
Texts = np.ndarray[Any, np.dtype[np.object_]]

# A tag up to its first `>`.
_PLAIN_TAG = r'^<(/[\w.-]+|[\w.-]+(\s+[\w:.-]+="[^"\t\n\r]*")*)\s*/?$'
_TAG_NAME, _ATTRIBUTE_NAME = re.compile(r"<(/?[^\s/]+)"), re.compile(r"(\S+)=$")
# Arrow's own allocator would keep tens of megabytes for each thread.
_POOL = pa.system_memory_pool()


class Attribute(NamedTuple):
    """One attribute of some tags."""

    codes: Ints  # each tag's position in `values`, or -1 where it lacks the attribute
    values: Any  # an Arrow array of the distinct values, as they are written

    def distinct(self) -> Texts:
        """The values, and then None, which is what the code -1 picks."""
        texts = np.array([*self.values.to_pylist(), None], object)
        for at in np.flatnonzero(_flags(pc.match_substring(self.values, "&", memory_pool=_POOL))):
            texts[at] = attribute_value(texts[at])
        return texts

    def texts(self) -> Texts:
        return self.distinct()[self.codes]

    def numbers(self) -> Floats:
        """NaN where there is no number."""
        try:
            numbers = _numpy(self.values.cast(pa.float64(), memory_pool=_POOL))
        except pa.ArrowInvalid:  # it takes fewer spellings than XML does
            numbers = np.array([read_number(text) for text in self.distinct()[:-1]], dtype=float)
        return np.append(numbers, np.nan)[self.codes]


class Tags:
    """The tags of some trees, in document order. A Node is put around each tree's root, as its parent."""

    def __init__(self, outline: Outline, roots: Sequence[Element]) -> None:
        self._outline, self._roots = outline, roots
        self._elements: dict[int, Element] = {}
        distinct = self._cut([outline.body_markup(root) or _plain(root) for root in roots])
        is_plain = _flags(pc.match_substring_regex(distinct, _PLAIN_TAG, memory_pool=_POOL)).all()
        if not is_plain or _flags(pc.match_substring(distinct, "xmlns", memory_pool=_POOL)).any():
            distinct = self._cut([_plain(outline.body(root)) for root in roots])
        self._take_apart(distinct.view(pa.large_string()))
        self._nest(_flags(pc.ends_with(distinct, "/", memory_pool=_POOL)))

    def named(self, *names: str) -> Bools:
        """Which tags start an element of one of these names."""
        return np.asarray(np.isin(self._names, names)[self._name_at])

    def attribute(self, name: str, tags: Ints) -> Attribute:
        is_named = np.array([each == name for each in self._attribute_names])[self._attribute_at]
        wanted, is_wanted = self._distinct_at[tags], np.zeros(self._distinct_count, bool)
        is_wanted[wanted] = True
        (pieces,) = np.nonzero(is_named & is_wanted[self._owner])
        values = self._encoded(self._before_value[pieces] + 1)
        codes = np.full(self._distinct_count, -1)
        codes[self._owner[pieces]] = _numpy(values.indices)
        return Attribute(codes[wanted], values.dictionary)

    def sources(self, tags: Ints) -> list[bytes]:
        """The markup of whole elements, and the text that follows each."""
        starts, stops = self._offsets[tags].tolist(), self._offsets[self.last[tags] + 1].tolist()
        return [self._markup[start:stop] for start, stop in zip(starts, stops, strict=True)]

    def element(self, tag: int) -> tuple[Markup, Element]:
        """A tag's element as lxml parses it, and what names its line in a message."""
        tree = int(np.searchsorted(self.tops, tag, "right")) - 1
        root, first = self._roots[tree], self.tops[tree] + 1
        if tag not in self._elements:
            starts = first + np.flatnonzero(self.is_start[first : self.last[first] + 1])
            self._elements.update(zip(starts.tolist(), self._outline.body(root).iter("*"), strict=True))
        return Markup(self._outline, root), self._elements[tag]

    def _cut(self, bodies: Sequence[bytes | memoryview]) -> Any:
        """The distinct tags, each up to its first `>`."""
        self._markup = b"".join([piece for body in bodies for piece in (b"<Node>", body, b"</Node>")])
        starts = np.flatnonzero(np.frombuffer(self._markup, np.uint8) == ord("<"))
        self._offsets = np.append(starts, len(self._markup)).astype(np.int64)
        buffers = [None, pa.py_buffer(self._offsets), pa.py_buffer(self._markup)]
        tags = pa.Array.from_buffers(pa.large_binary(), len(starts), buffers)
        tags = pc.dictionary_encode(tags, memory_pool=_POOL)
        self._distinct_at, self._distinct_count = _numpy(tags.indices), len(tags.dictionary)
        halves = pc.split_pattern(tags.dictionary, ">", max_splits=1, memory_pool=_POOL)
        return pc.take(halves.values, halves.offsets[:-1], memory_pool=_POOL)

    def _take_apart(self, distinct: Any) -> None:
        """Between a tag's quotes, names and values alternate."""
        split = pc.split_pattern(distinct, '"', memory_pool=_POOL)
        self._pieces, firsts = split.values, _numpy(split.offsets)
        attribute_counts = np.diff(firsts) // 2
        self._owner = np.repeat(np.arange(len(distinct)), attribute_counts)
        self._before_value = 2 * np.arange(len(self._owner)) + self._owner
        self._attribute_names, self._attribute_at = self._names_in(self._before_value, _ATTRIBUTE_NAME)
        self._names, name_at = self._names_in(firsts[:-1], _TAG_NAME)
        self._name_at = name_at[self._distinct_at]

    def _names_in(self, pieces: Ints, pattern: re.Pattern[str]) -> tuple[list[str], Ints]:
        encoded = self._encoded(pieces)
        names = [pattern.findall(text)[0] for text in encoded.dictionary.to_pylist()]
        return [*names, ""], _numpy(encoded.indices)

    def _encoded(self, pieces: Ints) -> Any:
        positions = pa.Array.from_buffers(pa.int64(), len(pieces), [None, pa.py_buffer(pieces.astype("i8"))])
        return pc.dictionary_encode(pc.take(self._pieces, positions, memory_pool=_POOL), memory_pool=_POOL)

    def _nest(self, is_empty: Bools) -> None:
        self.is_start: Bools = np.array([not name.startswith("/") for name in self._names])[self._name_at]
        opens = self.is_start & ~is_empty[self._distinct_at]
        depth = np.cumsum(opens.view(np.int8) - ~self.is_start, dtype=np.int16) - opens
        # In this order an element's end tag follows its start tag, and siblings follow each other.
        by_depth = np.argsort(depth, kind="stable")
        is_first_child = np.append(False, opens[:-1]) & self.is_start
        eldest = np.maximum.accumulate(np.arange(len(depth)) * is_first_child[by_depth])
        self.tops: Ints = np.flatnonzero(opens & (depth == 0))
        # For each start tag, that of its parent and the last of its own tags. A top is its own parent.
        self.parent: Ints = np.empty_like(by_depth)
        self.parent[by_depth] = by_depth[eldest] - 1
        self.parent[self.tops] = self.tops
        self.last: Ints = np.empty_like(by_depth)
        self.last[by_depth] = np.where(opens[by_depth], np.roll(by_depth, -1), by_depth)


def _plain(root: Element) -> bytes:
    """Plain markup with the same elements. Those of other namespaces are renamed."""
    root = deepcopy(root)
    etree.strip_tags(root, etree.Comment, etree.ProcessingInstruction)
    for element in root.xpath(".//*[namespace-uri()]"):
        element.tag = "Foreign"
    return etree.tostring(root, encoding="utf-8", with_tail=False)


# Arrow's own conversions from and to numpy import pandas, which counting splits does not need.
def _numpy(array: Any) -> Any:
    return np.from_dlpack(array)


def _flags(array: Any) -> Bools:
    return np.asarray(_numpy(array.cast(pa.uint8(), memory_pool=_POOL)), bool)
