"""Our flag reader and Typer's own parser agree on every flag, in the forms that both know."""

import dataclasses
import inspect
import typing

import pytest
import typer

from kubectl_lastapplied.cli import flag_groups
from kubectl_lastapplied.cli.invocation import Invocation
from kubectl_lastapplied.cli.kubectl_syntax import BARE_VALUES, Words, options_of
from kubectl_lastapplied.cli.verbs.table import VERBS
from kubectl_lastapplied.core.model.errors import UsageError

COMMANDS = {name: verb.command(Invocation()) for name, verb in VERBS.items()}
FLAGS = [(name, option) for name, command in COMMANDS.items() for option in options_of(command)]
# Every flag meets every other flag's choices, so one that takes too much or too little shows.
CHOICES = sorted({text for name, option in FLAGS for text in COMMANDS[name].choices_of(option)})
TEXTS = ["a", "a=b,c", "two words", "-", "--all", "é", "1.5", "-1", "2", *CHOICES]


class Parsers:
    """Each gives all of a verb's values, defaults included, or None if it refuses the words."""

    def __init__(self, name):
        self._command = COMMANDS[name]
        self._flags = flag_groups.flattened(VERBS[name].function)
        app = typer.Typer(add_completion=False)
        app.command(add_help_option=False)(self._flags)
        self._typer = typer.main.get_command(app)
        options = options_of(self._command)
        self._required = [f"{each.opts[0]}=x" for each in options if each.required]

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


def forms_of(command, option):
    if option.is_flag:
        return [[name] for name in option.opts]
    texts = TEXTS
    if numbers := command.range_of(option):
        # Only we refuse a negative or huge number where the flag declares no range.
        edges = [numbers[0], numbers[-1]] + [numbers[0] - 1, numbers[-1] + 1] * (numbers[0] > 0)
        texts = ["a", "1.5", *map(str, edges)]
    elif not command.choices_of(option):
        texts = TEXTS[:7]
    forms = []
    for name in option.opts:
        joined = [f"{name}={text}" if name[1] == "-" else name + text for text in texts]
        forms += [[word] for word in joined]
        if name not in BARE_VALUES:
            forms += [[name], *([name, text] for text in texts)]
    return forms


@pytest.mark.parametrize("name", VERBS)
def test_every_flag_reads_as_in_typer(name):
    parsers, command = Parsers(name), COMMANDS[name]
    defaults = parsers.typers([])
    assert defaults and parsers.ours([]) == defaults
    for option in options_of(command):
        accepted = []
        for arguments in forms_of(command, option):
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
    @dataclasses.dataclass
    class Group:
        size: typing.Annotated[int, typer.Option("--size")] = 1
        tint: typing.Annotated[str, typer.Option("--tint")] = "red"

    def verb(run: Invocation, group: Group, loud: typing.Annotated[bool, typer.Option()] = False):
        return run, group, loud

    run = Invocation()
    flags = inspect.signature(flag_groups.flattened(verb)).parameters
    assert list(flags) == ["loud", "size", "tint"]
    assert flag_groups.call(verb, run, size=2, loud=True) == (run, Group(2, "red"), True)
    assert flag_groups.call(verb, run) == (run, Group(), False)
