"""Rewriting flags as kubectl users type them into the forms that Typer parses."""

import re
from collections.abc import Iterator

from typer.core import TyperCommand, TyperOption

from kubectl_lastapplied.core.errors import UsageError

# As in kubectl, these take a value only after `=`.
BARE_VALUES = {
    "--dry-run": "client",
    "--validate": "strict",
    "--cascade": "background",
    "--fail-when-unchanged": "2",
}
_BOOLEANS = {"true": True, "t": True, "1": True, "false": False, "f": False, "0": False}
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "": 1}
_DURATION_PART = r"([0-9]{1,9}(?:\.[0-9]+)?)(ms|s|m|h|$)"


def options_of(command: TyperCommand) -> dict[str, TyperOption]:
    options = [each for each in command.params if isinstance(each, TyperOption)]
    return {name: option for option in options for name in option.opts}


def normalized(words: list[str], options: dict[str, TyperOption]) -> Iterator[str]:
    """Each known flag with a value comes out as one word, `--long-name=value`."""
    remaining = iter(words)
    for word in remaining:
        if word == "--":
            yield from (word, *remaining)
            return
        name, equals, value = word.partition("=")
        if name not in options and word[:2] in options and not options[word[:2]].is_flag:
            name, equals, value = word[:2], "=", word[2:]
        option = options.get(name)
        if option is None or (option.is_flag and not equals):
            yield word
        elif option.is_flag:
            if value.lower() not in _BOOLEANS:
                raise UsageError(f"{name} is true or false")
            yield from option.opts[:1] if _BOOLEANS[value.lower()] else option.secondary_opts
        else:
            given = value if equals else BARE_VALUES.get(name) or next(remaining, None)
            yield word if given is None else f"{option.opts[0]}={given}"


def seconds(flag: str, text: str) -> float:
    if not re.fullmatch(f"(?:{_DURATION_PART})+", text):
        raise UsageError(f"{flag} takes a duration such as 30s, 500ms or 2m")
    return sum(float(number) * _SECONDS[unit] for number, unit in re.findall(_DURATION_PART, text))


def comma_separated(values: list[str] | None) -> list[str]:
    return [part for value in values or [] for part in value.split(",")]
