"""The flags of `undo`."""

from pathlib import Path
from typing import Annotated, Literal

from kubectl_lastapplied.cli.flags import CommonFlags, Names, Texts, WriteFlags, flag
from kubectl_lastapplied.cli.invocation import Invocation
from kubectl_lastapplied.cli.kubectl_syntax import comma_separated
from kubectl_lastapplied.cli.wait_flags import WaitFlags
from kubectl_lastapplied.core.model.errors import UsageError


def undo(
    run: Invocation,
    waiting: WaitFlags,
    writing: WriteFlags,
    common: CommonFlags,
    names: Names = None,
    output: Annotated[
        Literal["name", "report"] | None, flag("--output -o", "name or report.", "FORMAT")
    ] = None,
    force_conflicts: Annotated[
        bool, flag("--force-conflicts", "Also take back what others have changed since.")
    ] = False,
    prune_allowlist: Annotated[
        Texts, flag("--prune-allowlist", "Delete these though they may hold data.", "KIND")
    ] = None,
) -> int:
    """Take back a run that was given --undo-file.

    \b
    Examples:
      kubectl lastapplied undo release.undo --dry-run=server
      kubectl lastapplied undo release.undo --wait
    """
    connection = common.start(run.console)
    if not names or len(names) > 1:
        raise UsageError("name the one file that --undo-file wrote")
    from kubectl_lastapplied.apply.pruning.common import parse_kind
    from kubectl_lastapplied.commands.undo import undo

    allowlist = list(map(parse_kind, comma_separated(prune_allowlist)))
    options = writing.options(force_conflicts=force_conflicts, timeout=waiting.write_timeout)
    wait = waiting.options(is_dry=options.is_dry)
    outcomes = undo(connection, Path(names[0]), run.console, options, allowlist, wait)
    return writing.exit_code(
        run.present(outcomes, writing.format(run.console, output, totals=True))
    )
