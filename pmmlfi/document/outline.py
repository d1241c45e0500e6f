"""A document parsed without its tree bodies, which are nearly all of a large file.

This is the only code that skips them. Each body (a tree's root Node) is checked for well-formedness,
stands in the outline as an empty Node, and is parsed on request. PMML's own namespace is dropped from
the tags, because real files omit it, prefix it or misspell it.
"""

import math
import os
import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate

from pmmlfi.document.xml import NOT_TAGS, PREFIX, TAG_REST, Element, is_well_formed, local_name, parse
from pmmlfi.errors import InvalidMarkupError, PmmlfiError, UnsupportedError

_STUB = b'<Node pmmlfi-body="%d"/>'
_TREE_OR_NODE = re.compile(rb"<(?:%s|(TreeModel|Node)[\s>/])" % NOT_TAGS, re.DOTALL)
_ROOT = re.compile(rb"<(?:%s|(%sPMML[\s>/]%s))" % (NOT_TAGS, PREFIX, TAG_REST), re.DOTALL)
_DEFAULT_NAMESPACE = re.compile(rb"""(?<=\s)xmlns\s*=\s*(["'])(https?://[\w./-]*)\1""")
_QUOTED = rb"""(?:"[^"]*+"|'[^']*+')"""
_TESTED_FIELD = re.compile(
    rb"<Simple(?:Set)?Predicate\s++(?:[^\s=>]++\s*=\s*%s\s++)*?field\s*=\s*(%s)" % (_QUOTED, _QUOTED)
)
_WORTH_THREADS = 2**22


class Outline:
    """The parsed document, and the way back from its elements to bytes and lines."""

    def __init__(self, content: bytes, name: str, *, skip_trees: bool = True) -> None:
        self.content = content
        self.name = name
        self._bodies = self._well_formed(_find_bodies(content)) if skip_trees else []
        self._text = self._without_bodies()
        self._offsets: dict[str, dict[Element, int]] = {}
        self._last_line = (0, 1)
        self.root, self.namespace = self._parse()

    def body(self, node: Element) -> Element:
        """A tree's root Node with everything in it."""
        span = self._span(node)
        if span is None:
            return node
        return _drop_namespaces(parse(memoryview(self.content)[span], self.name), self.namespace)

    def body_markup(self, node: Element) -> memoryview | None:
        """The bytes of a body that was left out, which are well-formed on their own."""
        span = self._span(node)
        return None if span is None else memoryview(self.content)[span]

    def fragment(self, markup: bytes, in_place_of: Element) -> Element:
        """Parse new markup as if it stood where an element stands."""
        prefixes = "".join(f' xmlns:{p}="{uri}"' for p, uri in in_place_of.nsmap.items() if p)
        prolog = self._text[: _root_tag(self._text).start]  # it may declare entities
        holder = parse(b"%s<PMML%s>%s</PMML>" % (prolog, prefixes.encode(), markup), self.name)
        return _drop_namespaces(holder, self.namespace)[0]

    def tested_fields(self, node: Element) -> set[str]:
        """The fields that a tree's predicates name, without parsing it where a scan is sure to be right."""
        span = self._span(node)
        body = b"" if span is None else self.content[span]
        if not body or b"!" in body or b"?" in body or (b":" in body and b"xmlns" in body):
            tests = self.body(node).iter("SimplePredicate", "SimpleSetPredicate")
            return {test.get("field", "") for test in tests}
        quoted = b"".join(b"<a b=%s/>" % value for value in set(_TESTED_FIELD.findall(body)))
        return {test.get("b", "") for test in parse(b"<a>%s</a>" % quoted, self.name)}

    @cached_property
    def trees_test_sets(self) -> bool:
        """Whether a Node's predicate tests a set. Only a body that has the word is parsed to see."""
        for node in self.root.iterfind(".//TreeModel/Node"):
            span = self._span(node)
            if span is None or self._holds(span, "SimpleSetPredicate"):
                tests = self.body(node).iter("SimpleSetPredicate")
                if any(next(test.iterancestors("Extension"), None) is None for test in tests):
                    return True
        return False

    def bodies_mention(self, word: str) -> bool:
        """One letter is found many times faster than a word, and few bodies hold the first."""
        return any(self._holds(span, word[0]) and self._holds(span, word) for span in self._bodies)

    def offset(self, element: Element) -> int:
        """Where an element's start tag begins in `content`."""
        tag = local_name(element)
        if tag not in self._offsets:
            self._offsets[tag] = self._locate(tag)
        if element not in self._offsets[tag]:
            raise UnsupportedError(f"{self.name}: its DOCTYPE's entities hold {tag} markup. Expand them.")
        return self._offsets[tag][element]

    def line(self, element: Element, stub: Element | None = None) -> int:
        """An element's line. For an element of a tree body, give the `stub` that the body came from."""
        if stub is not None and self._span(stub) is not None:
            return self.line(stub) + (element.sourceline or 1) - 1
        # Counted here because libxml2's line numbers are guesses past 65,535.
        offset, (known_offset, known_line) = self.offset(element), self._last_line
        line = known_line + self.content.count(b"\n", known_offset, offset)
        line -= self.content.count(b"\n", offset, known_offset)
        self._last_line = (offset, line)
        return line

    def place(self, element: Element, stub: Element | None = None) -> str:
        return f"{self.name}, line {self.line(element, stub)}"

    def required(self, element: Element, attribute: str) -> str:
        value = element.get(attribute)
        if value is None:
            raise InvalidMarkupError(
                f"{self.place(element)}: {local_name(element)} has no {attribute} attribute."
            )
        return value

    def _span(self, node: Element) -> slice | None:
        index = node.get("pmmlfi-body")
        return None if index is None or not self._bodies else self._bodies[int(index)]

    def _holds(self, span: slice, text: str) -> bool:
        return self.content.find(text.encode(), span.start, span.stop) >= 0

    def _well_formed(self, spans: Iterator[slice]) -> list[slice]:
        """The spans that are one whole element. The others stay in the outline, whose parse judges them."""

        def if_whole(span: slice) -> slice | None:
            return span if is_well_formed(memoryview(self.content)[span]) else None

        if len(self.content) < _WORTH_THREADS:
            return list(filter(None, map(if_whole, spans)))
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            return list(filter(None, pool.map(if_whole, spans)))

    def _without_bodies(self) -> bytes:
        pieces, position = [], 0
        for index, span in enumerate(self._bodies):
            pieces += [self.content[position : span.start], _STUB % index]
            position = span.stop
        return b"".join([*pieces, self.content[position:]])

    def _parse(self) -> tuple[Element, str]:
        text, namespace = _blank_default_namespace(self._text)
        try:
            root = parse(text, self.name)
        except PmmlfiError as error:
            raise self._with_true_line(error) from None
        if local_name(root) != "PMML":
            raise InvalidMarkupError(
                f"{self.name}, line {root.sourceline}: not PMML: the root element is <{local_name(root)}>."
            )
        namespace = root.nsmap.get(root.prefix) or namespace
        return _drop_namespaces(root, namespace), namespace

    def _with_true_line(self, error: PmmlfiError) -> PmmlfiError:
        """The error of a parse in which each skipped body keeps its lines."""
        text = self._text
        if self._bodies:
            lines = [b"\n" * self.content.count(b"\n", span.start, span.stop) for span in self._bodies]
            text = re.sub(rb'(?<=<Node pmmlfi-body=")(\d+)"', lambda at: at[0] + lines[int(at[1])], text)
        try:
            parse(text, self.name)
        except PmmlfiError as true_error:
            return true_error
        return error

    def _locate(self, tag: str) -> dict[Element, int]:
        """Pair the elements of one name with their start tags: both come in document order."""
        pattern = re.compile(rb"<(?:%s|%s(%s)[\s>/])" % (NOT_TAGS, PREFIX, re.escape(tag.encode())), re.S)
        starts = [match.start() for match in pattern.finditer(self._text) if match[1]]
        elements = list(self.root.iter("{*}" + tag))
        if len(starts) != len(elements):
            return {}
        savings = (span.stop - span.start - len(_STUB % i) for i, span in enumerate(self._bodies))
        saved = list(accumulate(savings, initial=0))
        stubs = [span.start - before for span, before in zip(self._bodies, saved, strict=False)]
        return {e: at + saved[bisect_right(stubs, at - 1)] for e, at in zip(elements, starts, strict=True)}


def finite_number(text: str | None) -> float | None:
    """The value of an xs:double that is neither NaN nor infinite, else None."""
    try:
        value = float(text or "")
    except ValueError:
        return None
    return value if math.isfinite(value) and "_" not in str(text) else None


def _find_bodies(content: bytes) -> Iterator[slice]:
    """Guess each body: from a TreeModel's first <Node to the last </Node> before its end tag."""
    position, in_tree = 0, False
    if b"<!ENTITY" in content[: _root_tag(content).start]:
        return  # an entity's text can hold anything
    while match := _TREE_OR_NODE.search(content, position):
        position = match.end()
        if match[1] == b"TreeModel":
            in_tree = True
        elif match[1] and in_tree:
            in_tree = False
            tree_end = content.find(b"</TreeModel", position)
            if tree_end < 0:
                return
            last = content.rfind(b"</Node>", position, tree_end)
            if last >= 0 and not _ends_in_comment(content, match.start(), last):
                position = last + len(b"</Node>")
                yield slice(match.start(), position)


def _ends_in_comment(content: bytes, start: int, end: int) -> bool:
    """Whether scanning on from `end` would start inside a comment, CDATA or processing instruction."""
    if content.find(b"!", start, end) < 0 and content.find(b"?", start, end) < 0:
        return False
    pairs = ((b"<!--", b"-->"), (b"<![CDATA[", b"]]>"), (b"<?", b"?>"))
    return any(content.rfind(opens, start, end) > content.rfind(ends, start, end) for opens, ends in pairs)


def _root_tag(text: bytes) -> range:
    """The offsets of PMML's start tag; empty if there is none."""
    return next((range(*match.span()) for match in _ROOT.finditer(text) if match[1]), range(0))


def _blank_default_namespace(text: bytes) -> tuple[bytes, str]:
    """Blanking the root's xmlns costs nothing, where renaming every element would."""
    root = _root_tag(text)
    found = _DEFAULT_NAMESPACE.search(text, root.start, root.stop)
    if not found:
        return text, ""
    view = memoryview(text)
    blanked = b"".join([view[: found.start()], re.sub(rb"\S", b" ", found[0]), view[found.end() :]])
    return blanked, found[2].decode()


def _drop_namespaces(root: Element, own: str = "") -> Element:
    versions = ("3_0", "3_1", "3_2", "4_0", "4_1", "4_2", "4_3", "4_4")
    namespaces = {f"http://www.dmg.org/PMML-{version}" for version in versions} | ({own} - {""})
    for element in list(root.iter(*(f"{{{namespace}}}*" for namespace in namespaces))):
        element.tag = local_name(element)
    return root
