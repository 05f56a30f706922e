"""The flags of `apply`."""

import re
from dataclasses import replace
from typing import Annotated

from kubectl_lastapplied.cli.apply_flags import ApplyFlags, WaitFlags
from kubectl_lastapplied.cli.flag_groups import flags_of
from kubectl_lastapplied.cli.flags import CommonFlags, ObjectFlags, Output, Text, WriteFlags, flag
from kubectl_lastapplied.cli.invocation import Invocation
from kubectl_lastapplied.cli.project_flags import ProjectFlags, apply_flags
from kubectl_lastapplied.core.model.errors import UsageError


def apply(
    run: Invocation,
    applying: ApplyFlags,
    waiting: WaitFlags,
    writing: WriteFlags,
    objects: ObjectFlags,
    project: ProjectFlags,
    common: CommonFlags,
    output: Output = None,
    expect_plan: Annotated[
        Text, flag("--expect-plan", "Write only if `plan` would give this digest.", "DIGEST")
    ] = None,
) -> int:
    """Make the cluster match the files.

    \b
    Examples:
      kubectl lastapplied apply -f web.yaml
      kubectl lastapplied apply -R -f manifests --detailed-exitcode -o report
      kubectl lastapplied apply -R -f manifests --applyset shop --prune --wait
      kubectl lastapplied apply -k overlays/prod --rollback-on-failure
      kubectl lastapplied apply --env prod
      kubectl lastapplied apply -f job.yaml --force --dry-run=server
    """
    connection, query = common.start(run.console), objects.query()
    # An unset variable in a pipeline must not turn the check off.
    if expect_plan is not None and not re.fullmatch("[0-9a-f]+", expect_plan):
        raise UsageError("--expect-plan takes the digest that `plan` ends with")
    if selection := project.open(run, connection):
        from kubectl_lastapplied.commands.project.deploying import deploy

        sink = run.sink_for(writing.format(run.console, output, totals=True))
        flags = apply_flags(run, selection, flags_of(apply), writing.options())
        deploy(selection, sink, flags, expect_plan)
        return writing.exit_code(sink.verdict())
    applying.check(query)
    options = replace(applying.options(writing.options(), waiting), expected_digest=expect_plan)
    from kubectl_lastapplied.commands import apply as command

    sink = run.sink_for(writing.format(run.console, output, totals=True))
    command.apply(connection, query, run.console, sink, applying.how(query), options)
    return writing.exit_code(sink.verdict())
