"""Documents for differential.py, and files that try every setting of TextIndex on them."""

from xml.sax.saxutils import escape, quoteattr

import numpy as np

WORDS = [
    *("good", "Good", "GOOD", "bad", "phone", "phones", "fone", "the", "The", "a", "is", "not", "this", "42"),
    *(
        "don't",
        "e-mail",
        "under_score",
        "x",
        "$5",
        "c++",
        "café",
        "CAFÉ",
        "naïve",
        "straße",
        "“quoted”",
        "日本",
    ),
    *("(good)", "bad,", "good.", "...", "-", "good!bad", "the,", "'a'", "ΟΔΟΣ", "οδος"),
]
_GAPS = [" "] * 12 + ["  ", "\t", "\n", "\r\n", "\u00a0", ", ", " - "]
_PATTERNS = [
    *(
        {"wordSeparatorCharacterRE": each}
        for each in (r"\s+", r"\s", r"\W+", r"[\s,]+", " ", r"(,|\s)\s*", r"[^\p{L}]")
    ),
    *(
        {"x-wordRE": each}
        for each in (r"\w+", r"(?u)\b\w\w+\b", r"(?U)\w+", r"\S+", r"\p{L}+", r"[a-z]+(?:'t)?")
    ),
    *(
        {"x-wordRE": each}
        for each in (r"(\w)\w*", r"\w+ ?", r"[\w&&[^a]]+", r"^\w+|\w+$", r"[^\s\p{Punct}]+", ".")
    ),
]
_STOP_WORDS = "a|about|is|it|not|of|th|the|this|x"
_ROWS = [
    (rf"\b({_STOP_WORDS})\b", " ", True),
    (rf"(^|\s+)\p{{Punct}}*({_STOP_WORDS})\p{{Punct}}*(\s+|$)", " ", True),
    (rf"(\W+)({_STOP_WORDS})(\W+)", " ", True),
    (r"(?<stem>phone)s", "${stem}", True),
    (r"not (good|bad)", "not_$1", True),
    (r"\p{Punct}", "", True),
    (r"(?<![^\s])[\p{P}]+", "", True),
    (r"\d+", "x x", True),
    (r"bad.$", "good", True),
    ("is", "be", False),
    ("c++", "cpp", False),
    ("good phone", "good", False),
]


def documents(random, count):
    def document():
        size = random.integers(1, 14)
        words, gaps = random.choice(WORDS, size), random.choice(_GAPS, size)
        return "".join(map("".join, zip(words, gaps, strict=True)))[: None if random.random() < 0.3 else -1]

    return [document() for _ in range(count)]


def text_index_file(seed, indexes=60, terms=12):
    """A model whose outputs are random TextIndex expressions of the field `note`."""
    random, fields = np.random.default_rng(seed), []
    for _ in range(indexes):
        opening = _text_index(random)
        for _ in range(terms):
            term = escape(" ".join(random.choice(WORDS, random.choice([1, 1, 2]))))
            fields.append(
                f'<OutputField name="t{len(fields)}" feature="transformedValue" optype="continuous" '
                f'dataType="double">{opening}<Constant dataType="string">{term}</Constant></TextIndex>'
                "</OutputField>\n"
            )
    return (
        '<PMML xmlns="http://www.dmg.org/PMML-4_4" version="4.4"><Header/><DataDictionary>'
        '<DataField name="note" optype="categorical" dataType="string"/>'
        '<DataField name="y" optype="continuous" dataType="double"/></DataDictionary>'
        '<RegressionModel functionName="regression"><MiningSchema><MiningField name="note"/>'
        f'<MiningField name="y" usageType="target"/></MiningSchema><Output>\n{"".join(fields)}</Output>'
        '<RegressionTable intercept="0"/></RegressionModel></PMML>'
    )


def _text_index(random):
    settings = {
        **_PATTERNS[random.integers(len(_PATTERNS))],
        "localTermWeights": random.choice(["termFrequency", "binary", "logarithmic"]),
        "isCaseSensitive": random.choice(["true", "false"]),
        "maxLevenshteinDistance": random.choice(["0", "0", "0", "1", "2"]),
        "countHits": random.choice(["allHits", "bestHits"]),
    }
    attributes = "".join(f" {name}={quoteattr(value)}" for name, value in settings.items())
    tables = "".join(_normalisation(random) for _ in range(random.integers(3)))
    return f'<TextIndex textField="note"{attributes}>{tables}'


def _normalisation(random):
    rows = "".join(
        f"<row><string>{escape(sought)}</string><stem>{stem}</stem><regex>{str(is_regex).lower()}</regex></row>"
        for sought, stem, is_regex in (
            _ROWS[at] for at in random.choice(len(_ROWS), random.choice([1, 1, 2]))
        )
    )
    recursive = random.choice(["true", "false"])
    table = f"<InlineTable>{rows}</InlineTable>"
    return f'<TextIndexNormalization recursive="{recursive}">{table}</TextIndexNormalization>'
