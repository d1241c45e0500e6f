"""Write the reference pages from the code: python docs/generate.py"""

import inspect
import re
import textwrap
from functools import cached_property
from pathlib import Path

import click
from pmmlfi.cli.main import main

import pmmlfi
from pmmlfi.auditing.audit import RULES

COMMANDS = """\
# Commands

Written by `docs/generate.py` from each command's `--help`. `python -m pmmlfi` is the same as `pmmlfi`.

The exit status is 0 when done, 1 when `validate`, `audit` or `diff` finds errors, and 2 for bad input or
usage. For completion in bash, add this to `.bashrc`; for zsh or fish, change the name.

```sh
eval "$(_PMMLFI_COMPLETE=bash_source pmmlfi)"
```
"""
CODES = """\
# Audit codes

Written by `docs/generate.py` from the rules. A code never changes its meaning.
[audit.md](audit.md) is the guide.

| Code | Name | Severity | Reason | Example |
|---|---|---|---|---|
"""


PYTHON = """\
# Python reference

Written by `docs/generate.py` from the docstrings. A `model` is a path, a `Document` or a `Scorer`. `data` is
a path, a pandas, Polars or Arrow table, or a `DataSource`. Bad input raises `PmmlfiError`, a `ValueError`.
Notes are warnings of the class `pmmlfi.errors.Note`, and results keep theirs in `notes`.
"""


def commands():
    sections = [COMMANDS]
    for name, command in sorted(main.commands.items()):
        text = command.get_help(
            click.Context(command, info_name=f"pmmlfi {name}", terminal_width=100, **main.context_settings)
        )
        sections.append(f"## {name}\n\n```text\n{text}\n```\n")
    return "\n".join(sections)


def audit_codes():
    rules = sorted(RULES.values(), key=lambda rule: ("EPWNV".index(rule.code[0]), rule.code))
    return CODES + "".join(
        f"| {r.code} | {r.name} | {r.severity} | {r.reason} | {r.example} |\n" for r in rules
    )


def python_reference():
    public = {f"pmmlfi.{name}": getattr(pmmlfi, name) for name in sorted(pmmlfi.__all__, key=str.lower)}
    sections = [PYTHON]
    for name, value in public.items():
        sections.append(_entry("##", name, value))
        sections += [_entry("###", f"{value.__name__}.{each}", own) for each, own in _members(value)]
    return "\n".join(sections)


def _members(value):
    """A class's public methods and properties that have a docstring, its bases' in pmmlfi too."""
    bases = [each for each in getattr(value, "__mro__", ()) if each.__module__.startswith("pmmlfi")]
    members = {name: own for base in reversed(bases) for name, own in vars(base).items()}
    for name, own in sorted(members.items()):
        is_code = inspect.isfunction(own) or isinstance(own, property | cached_property)
        if is_code and own.__doc__ and not name.startswith("_"):
            yield name, own


def _entry(heading, name, value):
    # Results are made by the library, so their constructors are of no interest.
    is_called = inspect.isfunction(value) or name.rpartition(".")[2] in ("DataSource", "Document", "Scorer")
    call = f"```text\n{_signature(name, value)}\n```\n\n" if is_called else ""
    return f"{heading} {name}\n\n{call}{_as_markdown(inspect.getdoc(value))}\n"


def _signature(name, function):
    """Without the types, which an editor shows."""
    signature = inspect.signature(function)
    plain = [
        each.replace(annotation=each.empty) for each in signature.parameters.values() if each.name != "self"
    ]
    text = name + str(signature.replace(parameters=plain, return_annotation=signature.empty))
    return textwrap.fill(text, 100, subsequent_indent="    ", break_on_hyphens=False)


def _as_markdown(docstring):
    """The entries under `Args:` and `Attributes:` become a list."""
    text = re.sub(r"^(Args|Attributes):\n", "", docstring, flags=re.MULTILINE)
    text = re.sub(r"^    (\w[\w, ]*): ", r"- `\1`: ", text, flags=re.MULTILINE)
    return re.sub(r"^ {8}", "  ", text, flags=re.MULTILINE)


PAGES = {"commands.md": commands, "audit-codes.md": audit_codes, "python.md": python_reference}

if __name__ == "__main__":
    for page, write in PAGES.items():
        Path(__file__).with_name(page).write_text(write(), encoding="utf-8")
