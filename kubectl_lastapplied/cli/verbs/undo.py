"""The flags of `undo`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from kubectl_lastapplied.cli.apply_flags import Allowlist, Cascade, WaitFlags, allowed_kinds
from kubectl_lastapplied.cli.flags import CommonFlags, NameOrReport, Names, WriteFlags, flag
from kubectl_lastapplied.cli.invocation import Invocation
from kubectl_lastapplied.core.model.errors import UsageError


def undo(
    run: Invocation,
    waiting: WaitFlags,
    writing: WriteFlags,
    common: CommonFlags,
    names: Names = None,
    output: NameOrReport = None,
    force_conflicts: Annotated[
        bool,
        flag(
            "--force-conflicts",
            "Undo a change even if somebody has modified it since. "
            "This can delete data that they stored.",
        ),
    ] = False,
    prune_allowlist: Allowlist = None,
    cascade: Cascade = None,
) -> int:
    """Undo a run that was given --undo-file.

    \b
    Examples:
      kubectl lastapplied undo release.undo --dry-run=server
      kubectl lastapplied undo release.undo --wait
    """
    connection = common.start(run.console)
    if not names or len(names) > 1:
        raise UsageError("name the one file that --undo-file wrote")
    from kubectl_lastapplied.commands.undo import undo

    options = waiting.options(writing.options(force_conflicts=force_conflicts, cascade=cascade))
    options = replace(options, allowed=allowed_kinds(prune_allowlist))
    sink = run.sink_for(writing.format(run.console, output, totals=True))
    undo(connection, Path(names[0]), run.console, sink, options)
    return writing.exit_code(sink.verdict())
