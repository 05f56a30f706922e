"""Help as plain text in 80 columns, laid out like kubectl's."""

import textwrap

from kubectl_lastapplied.cli.flag_groups import Flag
from kubectl_lastapplied.cli.invocation import PROGRAM
from kubectl_lastapplied.cli.kubectl_syntax import BARE_VALUES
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


def of_command(name: str) -> str:
    verb = VERBS[name]
    # \b is Typer's mark for a paragraph that must not be rewrapped. None is, here.
    parts = [verb.description.replace("\b\n", "")]
    parts.append(_section("Usage", [f"  {PROGRAM} {name} {usage}" for usage in verb.usages]))
    parts += _flag_sections(verb.flags, (None, "Objects", "Project"))
    has_shared = _flag_sections(verb.flags, _SHARED_SECTIONS)
    return "\n\n".join([*parts, _SEE_OPTIONS] if has_shared else parts)


def shared_options() -> str:
    """Lists the flags of all the commands that read a cluster."""
    return "\n\n".join(_flag_sections(VERBS["view"].flags, _SHARED_SECTIONS))


def _flag_sections(flags: list[Flag], titles: tuple[str | None, ...]) -> list[str]:
    sections = []
    for title in titles:
        options = [each for each in flags if each.section == title]
        rows = [_row(_spelling(each), str(each.help), _FLAG_COLUMN) for each in options]
        sections += [_section(title or "Flags", rows)] if rows else []
    return sections


def _spelling(option: Flag) -> str:
    long, *short = option.names
    names = f"{short[0]}, {long}" if short else f"    {long}"
    if option.is_switch:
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
