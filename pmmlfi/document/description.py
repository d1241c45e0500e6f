"""A document in a few lines, for a prompt or a notebook."""

from typing import NamedTuple

from pmmlfi.document.pmml import PmmlFile
from pmmlfi.document.stated import Ranked
from pmmlfi.errors import PmmlfiError, collected_notes, listing, printable

_MOST_ROWS = 10


class Description(NamedTuple):
    """Sentences about a document's model, and its most important fields."""

    sentences: list[str]
    rows: list[Ranked]

    def text(self) -> str:
        rows = [f"{row.share:7.1%}  {row.name}" for row in self.rows]
        return "\n".join(map(printable, [*self.sentences, *rows]))

    def html(self) -> str:
        from html import escape

        sentences = "".join(f"<p>{escape(each)}</p>" for each in self.sentences)
        cells = "".join(
            f"<tr><th>{escape(row.name)}</th><td>{row.importance:.4g}</td><td>{row.share:.1%}</td></tr>"
            for row in self.rows
        )
        header = "<tr><th>field</th><th>importance</th><th>share</th></tr>"
        table = f"<table><thead>{header}</thead><tbody>{cells}</tbody></table>" if cells else ""
        # Notebooks would set a name between two dollar signs as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{sentences}{table}</div>'


def describe(file: PmmlFile) -> Description:
    """It never fails: a fault in what the file states becomes one of the sentences."""
    head = f"{file.name}: PMML {file.version or 'of no version'}"
    if not file.models:
        return Description([f"{head}, with transformations but no model."], [])
    model = file.model
    sentences = [f"{head}, {model.kind}."]
    try:
        members = [each for each in model.walk() if each is not model and not each.segments]
        size = f" of {len(members):,} models" if members else ""
        targets = f", predicts {listing(model.targets)}" if model.targets else ""
        sentences = [f"{head}, {model.kind}{size}, reads {len(model.inputs):,} fields{targets}."]
        with collected_notes():
            ranking, record = model.ranking(), model.provenance
    except PmmlfiError as error:
        return Description([*sentences, str(error)], [])
    if not ranking:
        has_stating_members = any(each.states_importances for each in model.walk())
        sentences.append(
            "Only its members state importances." if has_stating_members else "It states no importances."
        )
    elif record:
        sentences += record.lines()
    if len(ranking) > _MOST_ROWS:
        sentences.append(f"The {_MOST_ROWS} most important fields:")
    return Description(sentences, ranking[:_MOST_ROWS])
