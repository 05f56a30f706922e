"""The flags of `adopt`."""

from dataclasses import replace
from typing import Annotated

from kubectl_lastapplied.cli.apply_flags import WaitFlags
from kubectl_lastapplied.cli.flags import (
    CommonFlags,
    LockTimeout,
    NameOrReport,
    Names,
    Text,
    WriteFlags,
    flag,
)
from kubectl_lastapplied.cli.invocation import Invocation
from kubectl_lastapplied.cli.project_flags import ProjectFlags
from kubectl_lastapplied.core.config.applyset_parent import parent_named
from kubectl_lastapplied.core.config.helm import is_release_name
from kubectl_lastapplied.core.model.errors import UsageError


def adopt(
    run: Invocation,
    writing: WriteFlags,
    project: ProjectFlags,
    common: CommonFlags,
    names: Names = None,
    applyset: Annotated[
        Text, flag("--applyset", "The set to make, by default named as the release.", "NAME")
    ] = None,
    timeout: LockTimeout = None,
    output: NameOrReport = None,
) -> int:
    """Turn a Helm release into an ApplySet, and change nothing that runs.

    \b
    Examples:
      kubectl lastapplied adopt shop -n shop --dry-run=server
      kubectl lastapplied adopt shop -n shop --undo-file adopt.undo
    """
    connection = common.start(run.console)
    if place := project.one(run, connection):
        app, connection = place.app, place.connection
        names, applyset = [app.chart.release if app.chart else app.name], app.applyset
    if not names or len(names) > 1 or not is_release_name(names[0]):
        raise UsageError("name one Helm release, as `helm list` prints it")
    parent = parent_named(names[0] if applyset is None else applyset)
    options = replace(WaitFlags(timeout=timeout).options(writing.options()), preflight=True)

    from kubectl_lastapplied.commands.sets import adopt

    sink = run.sink_for(writing.format(run.console, output, totals=True))
    adopt(connection, names[0], parent, run.console, sink, options)
    return writing.exit_code(sink.verdict())
