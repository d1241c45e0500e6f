"""Write the reference pages from the code: python docs/generate.py"""

from pathlib import Path

import click
from pmmlfi.cli.main import main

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


PAGES = {"commands.md": commands, "audit-codes.md": audit_codes}

if __name__ == "__main__":
    for page, write in PAGES.items():
        Path(__file__).with_name(page).write_text(write(), encoding="utf-8")
