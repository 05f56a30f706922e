"""The flags of `accept` and `revert`."""

from functools import partial
from typing import TYPE_CHECKING, Annotated, NamedTuple

from kubectl_lastapplied.cli.apply_flags import WaitFlags
from kubectl_lastapplied.cli.flags import (
    AllNamespaces,
    CommonFlags,
    IgnoreFlags,
    LockTimeout,
    MembersOf,
    NameOrReport,
    Names,
    ObjectFlags,
    Texts,
    WriteBack,
    WriteFlags,
    flag,
)
from kubectl_lastapplied.cli.invocation import Invocation
from kubectl_lastapplied.cli.project_flags import ProjectFlags
from kubectl_lastapplied.core.model import paths
from kubectl_lastapplied.output.console import Console

if TYPE_CHECKING:
    from kubectl_lastapplied.commands.drift.choice import Choice


class ChoiceFlags(NamedTuple):
    fields: Annotated[
        Texts, flag("--field", "Act only on this field. Can be repeated.", "PATH")
    ] = None
    interactive: Annotated[bool, flag("--interactive -i", "Show each field and ask.")] = False

    def choice(self, ignoring: IgnoreFlags, console: Console, verb: str) -> "Choice":
        from kubectl_lastapplied.commands.drift.choice import Choice
        from kubectl_lastapplied.output.questions import Questions

        fields = tuple(map(paths.parse, self.fields or ()))
        ask = Questions(console, verb).ask if self.interactive else None
        return Choice(ignoring.drift_filter(), fields, ask)


def accept(
    run: Invocation,
    choosing: ChoiceFlags,
    ignoring: IgnoreFlags,
    writing: WriteFlags,
    objects: ObjectFlags,
    project: ProjectFlags,
    common: CommonFlags,
    names: Names = None,
    output: NameOrReport = None,
    write_back: WriteBack = False,
    applyset: MembersOf = None,
    timeout: LockTimeout = None,
    all_namespaces: AllNamespaces = False,
) -> int:
    """Keep what others changed: record the live values as applied.

    \b
    Examples:
      kubectl lastapplied accept -f web.yaml --write-back
      kubectl lastapplied accept -k overlays/production --write-back --dry-run
      kubectl lastapplied accept deployment/web --field spec.replicas
    """
    connection, query = common.start(run.console), objects.query(names, all_namespaces, applyset)
    if not (selection := project.open(run, connection)):
        query.require_objects()
    choice = choosing.choice(ignoring, run.console, "accept")
    from kubectl_lastapplied.commands.drift.accept import accept

    sink = run.sink_for(writing.format(run.console, output))
    options = WaitFlags(timeout=timeout).options(writing.options())
    if not selection:
        accept(connection, query, run.console, sink, options, choice, to_file=write_back)
    elif write_back:
        from kubectl_lastapplied.commands.project import hot_fixes

        selection.each(sink, lambda e, to: hot_fixes.write_back(selection, e, to, options, choice))
    else:
        selection.each(
            sink,
            lambda e, to: accept(
                e.connection, e.members, run.console, to, options, choice, to_file=False
            ),
        )
    return writing.exit_code(sink.verdict())


def revert(
    run: Invocation,
    choosing: ChoiceFlags,
    ignoring: IgnoreFlags,
    writing: WriteFlags,
    objects: ObjectFlags,
    project: ProjectFlags,
    common: CommonFlags,
    names: Names = None,
    output: NameOrReport = None,
    remove_added: Annotated[bool, flag("--remove-added", "Also remove what was added.")] = False,
    applyset: MembersOf = None,
    timeout: LockTimeout = None,
    all_namespaces: AllNamespaces = False,
) -> int:
    """Undo what others changed: restore the last-applied values.

    \b
    Examples:
      kubectl lastapplied revert deployment/web
      kubectl lastapplied revert -f web.yaml --remove-added
      kubectl lastapplied revert deployments --all -i
    """
    connection, query = common.start(run.console), objects.query(names, all_namespaces, applyset)
    if not (selection := project.open(run, connection)):
        query.require_objects()
    choice = choosing.choice(ignoring, run.console, "revert")
    from kubectl_lastapplied.commands.drift.revert import revert

    sink = run.sink_for(writing.format(run.console, output))
    options = WaitFlags(timeout=timeout).options(writing.options())
    reverting = partial(revert, options=options, choice=choice, remove_added=remove_added)
    if selection:
        selection.each(sink, lambda e, to: reverting(e.connection, e.members, run.console, to))
    else:
        reverting(connection, query, run.console, sink)
    return writing.exit_code(sink.verdict())
