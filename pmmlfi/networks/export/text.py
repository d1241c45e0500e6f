"""Keras's text vectors as PMML's TextIndex."""

import string
import unicodedata

from pmmlfi.document.xml import Element
from pmmlfi.networks.export.elements import (
    NUMBER,
    apply,
    constant,
    derived_number,
    element,
    field_ref,
    inline_table,
)
from pmmlfi.networks.features import KerasTokeniser, TextTerms

# PMML trims punctuation from both ends of a word, where Keras keeps it: “good” is not good. So such an end
# is covered, in texts and terms alike, with a character that Unicode calls a symbol.
COVER = "|"
COVERING = {r"(?<!\S)([\p{P}|])": "|$1", r"([\p{P}|])(?!\S)": "$1|"}
ANY_WORD = "w"


def text_functions(vocabulary: TextTerms, label: str) -> list[Element]:
    """The DefineFunctions that `term_fields` call."""
    tokeniser, name = vocabulary.tokeniser, f"{vocabulary.function}({label})"
    if vocabulary.mode == "tf_idf":
        weighted = apply("*", _text_index(tokeniser, "document", field_ref("term")), field_ref("weight"))
        feature = _function(name, weighted, "weight")
    else:
        local_weights = "binary" if vocabulary.mode == "multi_hot" else None
        feature = _function(name, _text_index(tokeniser, "document", field_ref("term"), local_weights))
    return [feature, _function(f"count({label})", _text_index(tokeniser, "document", field_ref("term")))]


def term_fields(vocabulary: TextTerms, field: str, label: str) -> list[Element]:
    """A DerivedField for each term, and one for all other n-grams."""
    *names, unknown_name = vocabulary.names(label)
    terms, fields = [_covered(term) for term in vocabulary.terms], []
    for name, term, weight in zip(names, terms, vocabulary.weights, strict=False):
        arguments = [field_ref(field), constant(term)]
        if vocabulary.mode == "tf_idf":
            arguments.append(constant(weight))
        fields.append(derived_number(name, apply(f"{vocabulary.function}({label})", *arguments)))

    words = f"words({label})"
    every_word = _text_index(vocabulary.tokeniser, field, constant(ANY_WORD), replacing={r"\S+": ANY_WORD})
    ngrams = [
        apply("max", apply("-", field_ref(words), constant(size - 1)), constant(0))
        for size in vocabulary.tokeniser.sizes
    ]
    known = [apply(f"count({label})", field_ref(field), constant(term)) for term in terms]
    unknown = apply("-", apply("sum", *ngrams), apply("sum", *known or [constant(0)]))
    if vocabulary.mode == "multi_hot":
        unknown = apply("min", unknown, constant(1))
    elif vocabulary.mode == "tf_idf":
        unknown = apply("*", unknown, constant(vocabulary.weights[-1]))
    return [*fields, derived_number(words, every_word), derived_number(unknown_name, unknown)]


def _function(name: str, body: Element, *numbers: str) -> Element:
    parameters = [element("ParameterField", name=each) for each in ("document", "term", *numbers)]
    return element("DefineFunction", *parameters, body, name=name, **NUMBER)


def _text_index(
    tokeniser: KerasTokeniser,
    field: str,
    term: Element,
    local_weights: str | None = None,
    replacing: dict[str, str] = COVERING,
) -> Element:
    # PMML's `lowercase` would also change the É that Keras leaves alone.
    letters = string.ascii_uppercase if tokeniser.lowers else ""
    rows = [{"string": letter, "stem": letter.lower(), "regex": "false"} for letter in letters]
    patterns = ({r"\p{Punct}": ""} if tokeniser.strips_punctuation else {}) | replacing
    rows += [{"string": pattern, "stem": stem, "regex": "true"} for pattern, stem in patterns.items()]
    return element(
        "TextIndex",
        element("TextIndexNormalization", inline_table(rows), tokenize="false"),
        term,
        textField=field,
        localTermWeights=local_weights,
        isCaseSensitive="true",
    )


def _covered(term: str) -> str:
    def cover(character: str) -> str:
        return COVER if character == COVER or unicodedata.category(character).startswith("P") else ""

    return " ".join(cover(word[0]) + word + cover(word[-1]) for word in term.split(" "))
