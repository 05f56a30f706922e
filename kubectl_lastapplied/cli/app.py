"""From the command line to a command."""

from kubectl_lastapplied import __version__
from kubectl_lastapplied.cli import flag_groups, help
from kubectl_lastapplied.cli.invocation import PROGRAM, Invocation
from kubectl_lastapplied.cli.kubectl_syntax import BARE_VALUES, HELP_FLAGS, Words, unknown
from kubectl_lastapplied.cli.verbs.table import VERBS
from kubectl_lastapplied.core.model.errors import UsageError
from kubectl_lastapplied.output.formats import Report


def dispatch(arguments: list[str], invocation: Invocation) -> int:
    name, *rest = arguments or ["--help"]
    if name in VERBS:
        return _run(name, rest, invocation)
    if name == "help":
        return dispatch([*rest[:1], "--help"], invocation)
    if name == "__complete":
        from kubectl_lastapplied.cli.complete import complete

        invocation.console.print(complete(rest))
    elif name == "options":
        invocation.console.print(help.shared_options())
    elif name == "--version":
        invocation.console.print(f"kubectl-lastapplied {__version__}")
    elif name in HELP_FLAGS:
        invocation.console.print(help.overview())
    elif name.startswith("-"):
        raise _misuse("the command comes first, then its flags", invocation)
    else:
        raise _misuse(unknown("command", name, [*VERBS, "--version"]), invocation)
    return 0


def _run(name: str, arguments: list[str], invocation: Invocation) -> int:
    invocation.help_command = f"{PROGRAM} {name} --help"
    words = Words(VERBS[name].flags, arguments)
    if words.asks_for_help:
        invocation.console.print(help.of_command(name))
        return 0
    _promise_report(name, words.last("--output"), invocation)
    if words.faults:
        raise _misuse(words.faults[0], invocation)
    try:
        values = words.converted()
    except UsageError as error:
        raise _misuse(error.message, invocation) from None
    if words.names and not VERBS[name].takes_names:
        bare = [flag for flag in BARE_VALUES if flag in arguments]
        hint = f"a value for {bare[0]} goes after =" if bare else f"{name} takes only flags"
        raise _misuse(f'unexpected argument "{words.names[0]}": {hint}', invocation)
    values |= {"names": words.names} if words.names else {}
    invocation.given = values
    return flag_groups.call(VERBS[name].function, invocation, **values)


def _misuse(message: str, invocation: Invocation) -> UsageError:
    return UsageError(f"{message}; see {invocation.help_command}")


def _promise_report(name: str, output: str | None, invocation: Invocation) -> None:
    """A script that asks for a report gets one even if its other flags are wrong."""
    if name == "audit" and output == "json":
        from kubectl_lastapplied.output.audit import AuditFormat

        invocation.output = AuditFormat(invocation.console, "json")
    elif output == "report":
        invocation.output = Report(invocation.console)
