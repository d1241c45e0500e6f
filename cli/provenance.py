"""Saying how importances were measured: briefly on stderr, and in full as JSON."""

import json
from collections.abc import Sequence
from typing import Any

from pmmlfi.document.provenance import Provenance
from pmmlfi.files import write_atomically
from pmmlfi.flags import with_flags


def as_json(record: Provenance, notes: Sequence[str] = ()) -> dict[str, Any]:
    return {**record.as_dict(), "notes": [with_flags(each) for each in notes]}


def write_json(path: str, content: object) -> None:
    write_atomically(path, [json.dumps(content, indent=2, ensure_ascii=False).encode(), b"\n"])
