"""The rows that a network which pmmlfi trained has not seen. Its file lists them, with a hash of the table.

On the rows that it was trained on, a column of noise that it has learnt by heart would look important.
"""

from dataclasses import replace

import numpy as np

from pmmlfi.arrays import Ints
from pmmlfi.document.xml import Element
from pmmlfi.errors import collected_notes
from pmmlfi.importance.sample import Sample
from pmmlfi.importance.study import Study
from pmmlfi.networks.export.elements import element
from pmmlfi.scoring.compiled import CompiledModel

EXTENSION = "X-HeldOutRows"
HELD_OUT = {"assumed": "Only the rows that were held out of the network's training are used."}


def held_out_record(study: Study, rows: Ints) -> Element:
    """The Extension for some rows of the study's table. It counts usable rows only, as the hash does."""
    with collected_notes():
        sample = study.sample
    positions = np.flatnonzero(np.isin(sample.rows.selected, rows))
    listed = " ".join(map(str, positions))
    return element("Extension", name=EXTENSION, extender="pmmlfi", value=f"{_hash(sample)} {listed}")


def held_out_study(study: Study) -> Study | None:
    """The study on its held-out rows, if its model was trained by pmmlfi on this very table."""
    is_unpickled = isinstance(study.source, CompiledModel) and study.source.compiler is None  # it has no XML
    if study.source is None or study.network or is_unpickled:
        return None
    record = study.scope.model.element.find(f"Extension[@name='{EXTENSION}']")
    if record is None:
        return None
    table_hash, _, listed = record.get("value", "").partition(" ")
    if table_hash != _hash(study.sample):
        return None
    rows = study.sample.rows.selected
    return study.among(rows[np.isin(np.arange(len(rows)).astype(str), listed.split())])


def _hash(sample: Sample) -> str:
    """Row weights change nothing about which rows were seen."""
    return replace(sample, all_weights=None).data_hash
