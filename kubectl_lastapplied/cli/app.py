"""From the command line to a command."""

import sys
from collections.abc import Callable
from typing import Annotated, cast

import typer
from typer.core import TyperCommand, TyperGroup

from kubectl_lastapplied import __version__
from kubectl_lastapplied.cli import reading, writing
from kubectl_lastapplied.cli.go_flags import normalized, options_of
from kubectl_lastapplied.cli.groups import CarriedInterrupt, flattened
from kubectl_lastapplied.cli.invocation import PROGRAM, Invocation
from kubectl_lastapplied.cli.shell import completion
from kubectl_lastapplied.core.errors import UsageError
from kubectl_lastapplied.output.formats import Report

COMMANDS: dict[str, Callable[..., int]] = {
    "view": reading.view,
    "set": writing.set_,
    "edit": writing.edit,
    "forget": writing.forget,
    "diff": reading.diff,
    "apply": writing.apply,
    "audit": reading.audit,
    "completion": completion,
}


def _root(
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """View, set, edit, diff and audit kubectl's last-applied annotation, and apply safely.

    \b
    Examples:
      kubectl lastapplied diff --three-way -f web.yaml
      kubectl lastapplied apply -f web.yaml --detailed-exitcode
      kubectl lastapplied audit -A
    """


def build(names: list[str], invocation: Invocation) -> TyperGroup:
    app = typer.Typer(
        add_completion=False,
        context_settings={"help_option_names": ["-h", "--help"]},
        callback=_root,
    )
    for name in names:
        app.command(name)(flattened(COMMANDS[name], invocation))
    return cast(TyperGroup, typer.main.get_command(app))


def command_named(name: str, invocation: Invocation) -> tuple[TyperGroup, TyperCommand]:
    """Only this command is built, since Typer takes a while over each."""
    group = build([name], invocation)
    return group, cast(TyperCommand, group.commands[name])


def dispatch(arguments: list[str], invocation: Invocation) -> int:
    name, *words = arguments or ["--help"]
    if name == "--version":
        invocation.console.print(f"kubectl-lastapplied {__version__}")
        return 0
    if name == "__complete":
        from kubectl_lastapplied.cli.candidates import complete

        return complete(
            words, invocation, lambda each: command_named(each, invocation)[1], COMMANDS
        )
    if name == "help":
        return dispatch([*words[:1], "--help"], invocation)
    if name in COMMANDS:
        invocation.help_command = f"{PROGRAM} {name} --help"
        group, command = command_named(name, invocation)
        words = list(normalized(words, options_of(command)))
        _promise_report(name, words, invocation)
    elif name.startswith("-") and name not in ("-h", "--help"):
        raise UsageError(f"the command comes first, then its flags; see {invocation.help_command}")
    else:
        group = build(list(COMMANDS), invocation)
    try:
        code = group.main([name, *words], PROGRAM, standalone_mode=False)
    except CarriedInterrupt as carried:
        raise carried.interrupt from None
    if "-h" in words or "--help" in words:
        invocation.output = None
    if sys.stdout:
        sys.stdout.flush()
    return int(code)


def _promise_report(name: str, words: list[str], invocation: Invocation) -> None:
    """A script that asks for a report gets one even if its other flags are wrong."""
    if name == "audit" and "--output=json" in words:
        from kubectl_lastapplied.output.audit_formats import AuditFormat

        invocation.output = AuditFormat(invocation.console, "json")
    elif "--output=report" in words:
        invocation.output = Report(invocation.console)
