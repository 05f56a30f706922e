"""Help as plain text in 80 columns, laid out like kubectl's."""

import textwrap

from typer.core import TyperCommand, TyperOption

from kubectl_lastapplied.cli.invocation import PROGRAM
from kubectl_lastapplied.cli.kubectl_syntax import BARE_VALUES, options_of
from kubectl_lastapplied.cli.verbs.table import VERBS

ROOT_FLAGS = {"--help": "Print this help.", "--version": "Print the version."}
_WIDTH = 80
_SHARED_SECTIONS = ("Messages", "Connection")
_FLAG_COLUMN = 36
_COMMAND_COLUMN = 14
_SEE_OPTIONS = f"`{PROGRAM} options` lists the connection and message flags."


def overview() -> str:
    commands = [_row(name, verb.summary, _COMMAND_COLUMN) for name, verb in VERBS.items()]
    flags = [_row(name, text, _COMMAND_COLUMN) for name, text in ROOT_FLAGS.items()]
    examples = ["diff --three-way -f web.yaml", "apply -f web.yaml --detailed-exitcode", "audit -A"]
    return "\n\n".join(
        [
            "View, edit, diff and audit kubectl's last-applied annotation, and apply safely.",
            _section("Usage", [f"  {PROGRAM} COMMAND [flags]"]),
            _section("Commands", commands),
            _section("Examples", [f"  {PROGRAM} {example}" for example in examples]),
            _section("Flags", flags),
            f"`{PROGRAM} COMMAND -h` gives a command's flags and examples.\n{_SEE_OPTIONS}",
        ]
    )


def of_command(name: str, command: TyperCommand) -> str:
    verb = VERBS[name]
    # \b is Typer's mark for a paragraph that must not be rewrapped. None is, here.
    parts = [verb.description.replace("\b\n", "")]
    parts.append(_section("Usage", [f"  {PROGRAM} {name} {usage}" for usage in verb.usages]))
    parts += _flag_sections(command, (None, "Objects"))
    has_shared = _flag_sections(command, _SHARED_SECTIONS)
    return "\n\n".join([*parts, _SEE_OPTIONS] if has_shared else parts)


def shared_options(command: TyperCommand) -> str:
    """Lists the flags that this command shares with all others that read a cluster."""
    return "\n\n".join(_flag_sections(command, _SHARED_SECTIONS))


def _flag_sections(command: TyperCommand, titles: tuple[str | None, ...]) -> list[str]:
    sections = []
    for title in titles:
        options = [each for each in options_of(command) if each.rich_help_panel == title]
        rows = [_row(_spelling(each), str(each.help), _FLAG_COLUMN) for each in options]
        sections += [_section(title or "Flags", rows)] if rows else []
    return sections


def _spelling(option: TyperOption) -> str:
    long, *short = option.opts
    names = f"{short[0]}, {long}" if short else f"    {long}"
    if option.is_flag:
        return f"{names}=false" if option.default else names
    value = str(option.metavar).strip("[=]")
    return f"{names}[={value}]" if long in BARE_VALUES else f"{names} {value}"


def _row(term: str, text: str, column: int) -> str:
    head = f"  {term} ".ljust(column)
    return textwrap.fill(
        text, _WIDTH, initial_indent=head, subsequent_indent=" " * column, break_on_hyphens=False
    )


def _section(title: str, lines: list[str]) -> str:
    return "\n".join([f"{title}:", *lines])
