"""The library's messages name Python's options. The commands and the report name the flags instead."""

import re

OPTION = re.compile(r"`([a-z_]+)=([^`]*)`")
_OTHER_NAMES = {"reg_lambda": "lambda", "groups": "group", "class_": "class", "fields": "field"}


def with_flags(message: str) -> str:
    """`target='y'` becomes --target y, and `features=True` becomes --features."""
    return OPTION.sub(_as_flag, message)


def _as_flag(option: re.Match[str]) -> str:
    name, value = option.groups()
    word = _OTHER_NAMES.get(name, name).replace("_", "-")
    flag = f"--no-{word}" if value == "False" else f"--{word}"
    if value in ("", "True", "False"):
        return flag
    # A value that a shell would split or expand keeps its quotes.
    plain = re.fullmatch(r"'([\w.,=/:+-]+)'", value)
    return f"{flag} {plain[1] if plain else value}"
