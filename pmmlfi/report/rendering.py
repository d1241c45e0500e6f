"""From a template and its values to the HTML of a page."""

import math
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, partial
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import jinja2
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure

from pmmlfi.files import STANDARD_STREAM
from pmmlfi.flags import OPTION, with_flags
from pmmlfi.plots.figures import render
from pmmlfi.plots.fonts import find_fonts_for
from pmmlfi.tables.source import Data, DataSource
from pmmlfi.version import __version__

# A table shows so many rows until it is unfolded, and holds at most so many.
FOLDED_ROWS, MOST_ROWS = 15, 2000
# A text model has thousands of features, in up to three tables. That would print as a book.
MOST_FEATURES = 500

# Other backticks are the user's: R puts them around a name that has a space.
_CODE = re.compile(rf"{OPTION.pattern}|`pmmlfi [^`]*`")


class Span(NamedTuple):
    """A piece of a message."""

    text: str
    is_code: bool = False


def render_page(template: str, data: Data | None, paths: Iterable[str], **values: object) -> str:
    """`paths` are those of the other files that messages may name. The page leaves their folders out."""
    names = _short_names([*paths, path_of(data)])
    known = {
        "spans": partial(_spans, names=names),
        "short_names": names,
        "data_name": names.get(path_of(data), ""),
        "sampling": _sampling_of(data),
        "folded_rows": FOLDED_ROWS,
        "most_rows": MOST_ROWS,
        "most_features": MOST_FEATURES,
        "own_version": __version__,
    }
    return _environment().get_template(template).render(**known, **values)


def inline_svg(figure: Figure) -> str:
    """matplotlib escapes the text. HTML needs no prolog or namespaces, and group ids would repeat."""
    find_fonts_for(figure, notes_gaps=False)
    if layout := figure.get_layout_engine():
        # Saving would draw the whole figure once more, only to lay it out. An SVG has 72 dots an inch.
        FigureCanvasSVG(figure)
        figure.set_dpi(72)
        layout.execute(figure)
        figure.set_layout_engine(None)
    svg = render(figure, "svg").decode()
    opening, rest = svg[svg.index("<svg") :].split(">", 1)
    rest = re.sub(r"<metadata>.*?</metadata>", "", rest, count=1, flags=re.DOTALL)
    return re.sub(r' xmlns[:\w]*="[^"]*"', "", opening) + ">" + re.sub(r'<g id="[^"]*"', "<g", rest)


def path_of(data: Data | None) -> str:
    """How a page names a table. Empty for none."""
    if data is None:
        return ""
    source = DataSource.of(data).data
    if not isinstance(source, str | os.PathLike):
        return "the data"
    return "stdin" if source == STANDARD_STREAM else str(source)


def _sampling_of(data: Data | None) -> str:
    """A sentence if only a sample of a table was read, and else nothing."""
    if not isinstance(data, DataSource) or data.max_rows is None:
        return ""
    return f"Only a random sample of at most {data.max_rows:,} rows was read, with the seed {data.seed}."


def _short_names(paths: Iterable[str]) -> dict[str, str]:
    """Each file's name, with only as many of its folders as tell it from the others."""
    parts = {path: PurePosixPath(path.replace("\\", "/")).parts for path in paths if path}
    names = {}
    for path, own in parts.items():
        others = [each for each in parts.values() if each != own]
        distinct = (n for n in range(1, len(own)) if all(own[-n:] != each[-n:] for each in others))
        names[path] = str(PurePosixPath(*own[-next(distinct, len(own)) :]))
    return names


def _spans(message: str, names: Mapping[str, str]) -> Iterator[Span]:
    """Options are spelt as the command has them, so that it does not matter what made the page."""
    if names:
        longest_first = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
        message = re.sub(longest_first, lambda path: names[path[0]], message)
    position = 0
    for code in _CODE.finditer(message):
        yield Span(message[position : code.start()])
        yield Span(with_flags(code[0]).strip("`"), is_code=True)
        position = code.end()
    yield Span(message[position:])


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"alike": alike, "number": number, "percent": percent, "count": "{:,}".format}
    return environment


def number(value: float | None) -> str:
    """Three digits that matter, with no exponent for amounts of money."""
    if value is None:
        return ""
    text = f"{value:,.0f}" if 1e3 <= abs(value) < 1e12 else f"{value:z.3g}"
    return text.replace("-", "−")


def alike(values: Iterable[float]) -> Callable[[float | None], str]:
    """Spells a column of numbers with the same decimals, which leave the largest four digits."""
    sizes = [abs(each) for each in values]
    largest = max(sizes, default=0.0)
    if not 1e-5 <= largest < 1e12:
        return number
    are_counts = largest > 1 and all(float(each).is_integer() for each in sizes)
    decimals = 0 if are_counts else max(3 - math.floor(math.log10(largest)), 0)
    return lambda value: "" if value is None else f"{value:z,.{decimals}f}".replace("-", "−")


def percent(share: float | None) -> str:
    return "" if share is None else f"{share:z.1%}".replace("-", "−")


def capitalised(sentence: str) -> str:
    return sentence[:1].upper() + sentence[1:]


def in_a_sentence(words: Iterable[str]) -> str:
    """Such as "a, b and c"."""
    *others, last = words
    return f"{', '.join(others)} and {last}" if others else last
