"""Our flag reader and Typer's own parser agree on every flag, in the forms that both know."""

import dataclasses
import inspect
import typing

import pytest
import typer

from kubectl_lastapplied.cli import flag_groups
from kubectl_lastapplied.cli.invocation import Invocation
from kubectl_lastapplied.cli.kubectl_syntax import BARE_VALUES, Words
from kubectl_lastapplied.cli.verbs.table import VERBS
from kubectl_lastapplied.core.model.errors import UsageError

COMMANDS = {name: verb.flags for name, verb in VERBS.items()}
# Every flag meets every other flag's choices, so one that takes too much or too little shows.
CHOICES = sorted({text for flags in COMMANDS.values() for flag in flags for text in flag.choices})
TEXTS = ["a", "a=b,c", "two words", "-", "--all", "é", "1.5", "-1", "2", *CHOICES]


class Parsers:
    """Each gives all of a verb's values, defaults included, or None if it refuses the words."""

    def __init__(self, name):
        self._command = COMMANDS[name]
        fields = [
            each[:2] if each.default is inspect.Parameter.empty else each
            for each in flag_groups.parameters_of(VERBS[name].function)
        ]
        self._flags = dataclasses.make_dataclass(name, fields, kw_only=True)
        app = typer.Typer(add_completion=False)
        app.command(add_help_option=False)(self._flags)
        self._typer = typer.main.get_command(app)
        options = self._command
        self._required = [f"{each.names[0]}=x" for each in options if each.is_required]

    def ours(self, arguments):
        words = Words(self._command, [*self._required, *arguments])
        try:
            values = words.converted() | ({"names": words.names} if words.names else {})
        except UsageError:
            return None
        return None if words.faults else _typed(self._flags(**values))

    def typers(self, arguments):
        try:
            return _typed(self._typer.main([*self._required, *arguments], standalone_mode=False))
        except Exception as error:
            assert getattr(error, "exit_code", None) == 2, error
            return None


def _typed(flags):
    return {name: (type(value), value) for name, value in vars(flags).items()}


def forms_of(option):
    if option.is_switch:
        return [[name] for name in option.names]
    texts = TEXTS
    if numbers := option.numbers:
        # Only we refuse a negative or huge number where the flag declares no range.
        edges = [numbers[0], numbers[-1]] + [numbers[0] - 1, numbers[-1] + 1] * (numbers[0] > 0)
        texts = ["a", "1.5", *map(str, edges)]
    elif not option.choices:
        texts = TEXTS[:7]
    forms = []
    for name in option.names:
        joined = [f"{name}={text}" if name[1] == "-" else name + text for text in texts]
        forms += [[word] for word in joined]
        if name not in BARE_VALUES:
            forms += [[name], *([name, text] for text in texts)]
    return forms


@pytest.mark.parametrize("name", VERBS)
def test_every_flag_reads_as_in_typer(name):
    parsers, flags = Parsers(name), COMMANDS[name]
    defaults = parsers.typers([])
    assert defaults and parsers.ours([]) == defaults
    for option in flags:
        accepted = []
        for arguments in forms_of(option):
            ours = parsers.ours(arguments)
            assert ours == parsers.typers(arguments), arguments
            accepted += [arguments] if ours else []
        repeated = accepted[0] + accepted[-1]
        assert parsers.ours(repeated) == parsers.typers(repeated), repeated


@pytest.mark.parametrize(
    "line",
    ["-ARf a", "-Rfa cm -l x=y b", "cm -- -A --all", "- -n a", "-o json -o yaml", "--nope", "-Z"],
)
def test_joined_letters_and_names_read_as_in_typer(line):
    parsers = Parsers("view")
    assert parsers.ours(line.split()) == parsers.typers(line.split())


def test_a_verb_gets_its_own_flags_and_each_group_whole():
    class Group(typing.NamedTuple):
        size: typing.Annotated[int, typer.Option("--size")] = 1
        tint: typing.Annotated[str, typer.Option("--tint")] = "red"

    def verb(run: Invocation, group: Group, loud: typing.Annotated[bool, typer.Option()] = False):
        return run, group, loud

    run = Invocation()
    assert [each.name for each in flag_groups.parameters_of(verb)] == ["loud", "size", "tint"]
    assert flag_groups.call(verb, run, size=2, loud=True) == (run, Group(2, "red"), True)
    assert flag_groups.call(verb, run) == (run, Group(), False)
