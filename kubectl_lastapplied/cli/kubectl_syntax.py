"""Reading the flags that Typer declares, in the forms that kubectl users type.

Typer's own parser knows neither `-o=json`, `--force=false` nor a bare `--dry-run`, and its
validation imports pydantic, which would add half to the time of a short run.
"""

import re
from collections.abc import Iterator

from kubectl_lastapplied.cli.flag_groups import Flag
from kubectl_lastapplied.core.model.errors import UsageError

HELP_FLAGS = ("--help", "-h")
# As in kubectl, these take a value only after `=`.
BARE_VALUES = {
    "--dry-run": "client",
    "--validate": "strict",
    "--cascade": "background",
    "--fail-when-unchanged": "2",
}
# These were booleans once, and kubectl still takes them as such.
_FALSE_VALUES = {"--dry-run": "none", "--validate": "ignore", "--cascade": "orphan"}
_BOOLEANS = {"true": True, "t": True, "1": True, "false": False, "f": False, "0": False}
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "": 1}
_DURATION_PART = r"([0-9]{1,9}(?:\.[0-9]+)?)(ms|s|m|h|$)"


class Words:
    """What follows a command's name. Faults are only noted, since help and completion go on."""

    def __init__(self, flags: list[Flag], words: list[str]) -> None:
        self.options = {name: option for option in flags for name in option.names}
        self.values: dict[Flag, list[str]] = {}
        self.switches: dict[Flag, bool] = {}
        self.names: list[str] = []
        self.faults: list[str] = []
        self.awaiting: Flag | None = None
        self.asks_for_help = False
        remaining = iter(words)
        for word in remaining:
            if word == "--":
                self.names += remaining
            elif word.startswith("-") and word != "-":
                for name, value in self._flags_in(word):
                    self._take(name, value, remaining)
            else:
                self.names.append(word)
        for option in flags:
            if option.is_required and option not in self.values:
                self.faults.append(f"{option.names[0]} is required")

    def last(self, flag: str) -> str | None:
        option = self.options.get(flag)
        return self.values[option][-1] if option in self.values else None

    def converted(self) -> dict[str, object]:
        """The flags that were given, by the names of the command's parameters."""
        given: dict[str, object] = {each.name: is_on for each, is_on in self.switches.items()}
        for option, texts in self.values.items():
            values = [_converted(option, text) for text in texts]
            given[option.name] = values if option.repeats else values[-1]
        return given

    def _flags_in(self, word: str) -> Iterator[tuple[str, str | None]]:
        """Splits a word into flags and values: `--name=value`, `-Rf`, `-ojson`, `-Ao=json`."""
        if word.startswith("--"):
            name, equals, value = word.partition("=")
            yield name, value if equals else None
            return
        for end, letter in enumerate(word[1:], 2):
            name, rest = f"-{letter}", word[end:]
            option = self.options.get(name)
            if rest.startswith("=") or not (option and option.is_switch):
                yield name, rest.removeprefix("=") if rest else None
                return
            yield name, None

    def _take(self, name: str, value: str | None, remaining: Iterator[str]) -> None:
        option = self.options.get(name)
        truth = True if value is None else _BOOLEANS.get(value.lower())
        if name in HELP_FLAGS:
            self.asks_for_help = True
        elif option is None:
            self.faults.append(unknown("flag", name, [*self.options, *HELP_FLAGS]))
        elif option.is_switch and truth is None:
            self.faults.append(f"{name} is true or false")
        elif option.is_switch:
            self.switches[option] = bool(truth)
        else:
            if name in _FALSE_VALUES and truth is not None:
                value = BARE_VALUES[name] if truth else _FALSE_VALUES[name]
            elif value is None:
                value = BARE_VALUES.get(name) or next(remaining, None)
            if value is None:
                self.awaiting = option
                self.faults.append(f"{name} needs a value")
            else:
                self.values.setdefault(option, []).append(value)


def _converted(option: Flag, text: str) -> object:
    flag = option.names[0]
    if choices := option.choices:
        if text not in choices:
            raise UsageError(f'{flag} is one of {", ".join(choices)}, not "{text}"')
        return choices[text]
    if numbers := option.numbers:
        if not (re.fullmatch("[0-9]{1,9}", text) and int(text) in numbers):
            raise UsageError(f"{flag} is a number from {numbers[0]} to {numbers[-1]}")
        return int(text)
    return text


def unknown(noun: str, word: str, known: list[str]) -> str:
    from difflib import get_close_matches

    close = get_close_matches(word, known, n=1, cutoff=0.75)
    return f"unknown {noun} {word}" + (f" (did you mean {close[0]}?)" if close else "")


def seconds(flag: str, text: str) -> float:
    if not re.fullmatch(f"(?:{_DURATION_PART})+", text):
        raise UsageError(f"{flag} takes a duration such as 30s, 500ms or 2m")
    return sum(float(number) * _SECONDS[unit] for number, unit in re.findall(_DURATION_PART, text))


def comma_separated(values: list[str] | None) -> list[str]:
    return [part for value in values or [] for part in value.split(",")]
