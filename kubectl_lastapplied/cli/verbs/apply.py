"""The flags of `apply`."""

import re
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

from kubectl_lastapplied.cli.apply_flags import ApplyFlags
from kubectl_lastapplied.cli.flags import CommonFlags, ObjectFlags, Output, Text, WriteFlags, flag
from kubectl_lastapplied.cli.invocation import Invocation
from kubectl_lastapplied.cli.wait_flags import WaitFlags
from kubectl_lastapplied.core.model.errors import Interrupted, UsageError, as_failure
from kubectl_lastapplied.output.formats import Format, present_rollback

if TYPE_CHECKING:
    from kubectl_lastapplied.apply.undo.rollback import Rollback


def apply(
    run: Invocation,
    applying: ApplyFlags,
    waiting: WaitFlags,
    writing: WriteFlags,
    objects: ObjectFlags,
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
      kubectl lastapplied apply -R -f manifests --applyset shop --prune --rollback-on-failure
      kubectl lastapplied apply -f job.yaml --force --dry-run=server
    """
    connection, query = common.start(run.console), objects.query()
    applying.check(query)
    # An unset variable in a pipeline must not turn the check off.
    if expect_plan is not None and not re.fullmatch("[0-9a-f]+", expect_plan):
        raise UsageError("--expect-plan takes the digest that `plan` ends with")
    options = applying.options(writing.options(), waiting)
    phases = applying.phases(query, waiting, is_dry=options.is_dry)
    phases = replace(phases, expected_digest=expect_plan)
    from kubectl_lastapplied.commands.apply import apply

    outcomes = apply(connection, query, run.console, options, phases)
    shown = writing.format(run.console, output, totals=True)
    ending: BaseException | None = None
    try:
        verdict = run.present(outcomes, shown)
    except (KeyboardInterrupt, Exception) as error:
        if not (phases.rollback and phases.rollback.is_due):
            raise
        ending = error
    if phases.rollback and phases.rollback.is_due:
        raise _after_rollback(phases.rollback, shown, ending)
    return writing.exit_code(verdict)


def _after_rollback(
    rollback: "Rollback", shown: Format, ending: BaseException | None
) -> BaseException:
    """Takes the run back, and returns the error to end with. `ending` cut the run short."""
    is_interrupted = isinstance(ending, KeyboardInterrupt)
    try:
        if ending:
            shown.console.failure(as_failure(ending))
        present_rollback(rollback.outcomes(), shown)
    except KeyboardInterrupt:
        is_interrupted = True
    verdict = rollback.verdict()
    return Interrupted(verdict.message, verdict.code) if is_interrupted else verdict
