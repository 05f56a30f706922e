"""The flags of `status`."""

from typing import Annotated, Literal

from kubectl_lastapplied.cli import exit_codes
from kubectl_lastapplied.cli.flags import (
    AllNamespaces,
    CommonFlags,
    Local,
    MembersOf,
    Names,
    ObjectFlags,
    ReadyWhenFlag,
    flag,
)
from kubectl_lastapplied.cli.invocation import Invocation
from kubectl_lastapplied.cli.project_flags import ProjectFlags
from kubectl_lastapplied.core.model.errors import UsageError
from kubectl_lastapplied.core.readiness.options import ReadyWhen
from kubectl_lastapplied.output.formats import Format, Report


def status(
    run: Invocation,
    objects: ObjectFlags,
    project: ProjectFlags,
    common: CommonFlags,
    names: Names = None,
    applyset: MembersOf = None,
    ready_when: ReadyWhenFlag = None,
    output: Annotated[Literal["report"] | None, flag("--output -o", "report.", "FORMAT")] = None,
    local: Local = False,
    all_namespaces: AllNamespaces = False,
) -> int:
    """Say whether objects are ready, and why not.

    With no target, it lists the ApplySets. Exits 0 if all is ready, 1 if
    something is not ready or is missing, and 2 on failure.

    \b
    Examples:
      kubectl lastapplied status --applyset shop
      kubectl lastapplied status -A
      kubectl lastapplied status deployments,statefulsets --all
    """
    connection, console = common.start(run.console), run.console
    tests = tuple(map(ReadyWhen.parse, ready_when or ()))
    if local and applyset is not None:
        raise UsageError("--local and --applyset exclude each other")
    named = objects._replace(filename=None, kustomize=None) if local else objects
    query = named.query(names, all_namespaces, applyset)
    if not local and (query.arguments or query.selector):
        query.require_objects()

    from kubectl_lastapplied.commands import status
    from kubectl_lastapplied.output.sets import StatusTable

    shown: Format = Report(console) if output else StatusTable(console)
    if selection := project.open(run, connection):
        outcomes = selection.outcomes(
            lambda each: status.of_objects(
                each.connection, each.members, console, tests, lambda _: None
            )
        )
    elif local:
        outcomes = status.of_dump(
            objects.query().inputs, query, connection.namespace, console, tests
        )
    elif query.arguments or query.inputs or query.applyset:
        outcomes = status.of_objects(connection, query, console, tests, shown.describe)
    else:
        outcomes = status.of_sets(connection, query, console, tests)
    verdict = run.present(outcomes, shown)
    if verdict.failed:
        return exit_codes.FAILED_TO_COMPARE
    return exit_codes.DIFFERENT if verdict.changed else 0
