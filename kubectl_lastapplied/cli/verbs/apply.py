"""The flags of `apply`."""

from typing import Annotated, Literal

from kubectl_lastapplied.cli.flags import (
    CommonFlags,
    KeepComments,
    ObjectFlags,
    Output,
    Texts,
    WriteFlags,
    flag,
)
from kubectl_lastapplied.cli.invocation import Invocation
from kubectl_lastapplied.cli.kubectl_syntax import comma_separated, seconds
from kubectl_lastapplied.core.model.errors import UsageError

_FOREVER = 7 * 24 * 3600


def apply(
    run: Invocation,
    writing: WriteFlags,
    objects: ObjectFlags,
    common: CommonFlags,
    output: Output = None,
    force: Annotated[
        bool, flag("--force", "Replace what cannot be updated, if that is safe.")
    ] = False,
    cascade: Annotated[
        Literal["background", "foreground", "orphan"] | None,
        flag("--cascade", "On delete: background, foreground or orphan.", "MODE"),
    ] = None,
    timeout: Annotated[str, flag("--timeout", "Wait for a delete or a CRD (60s).", "TIME")] = "60s",
    no_fallback: Annotated[
        bool, flag("--no-fallback", "Fail rather than PUT, repair a clash or go server-side.")
    ] = False,
    server_side: Annotated[bool, flag("--server-side", "Let the server merge.")] = False,
    force_conflicts: Annotated[
        bool, flag("--force-conflicts", "Server-side: take over other managers' fields.")
    ] = False,
    prune: Annotated[bool, flag("--prune", "Delete applied objects that the input lacks.")] = False,
    prune_allowlist: Annotated[
        Texts, flag("--prune-allowlist", "Prune only these, like core/v1/Secret.", "KIND")
    ] = None,
    overwrite: Annotated[bool, flag("--overwrite", "Fail on fields that others changed.")] = True,
    validate: Annotated[
        Literal["strict", "warn", "ignore"],
        flag("--validate", "Unknown fields: strict, warn or ignore.", "MODE"),
    ] = "strict",
    keep_comments: KeepComments = False,
) -> int:
    """Make the cluster match the files.

    \b
    Examples:
      kubectl lastapplied apply -f web.yaml
      kubectl lastapplied apply -R -f manifests --detailed-exitcode -o report
      kubectl lastapplied apply -f job.yaml --force --dry-run=server
    """
    connection, query = common.start(run.console), objects.query()
    query.require_files()
    for is_wrong, message in [
        (force_conflicts and not server_side, "--force-conflicts needs --server-side"),
        (server_side and force, "--force cannot be used with --server-side"),
        (server_side and prune, "--prune cannot be used with --server-side"),
        (prune and not query.asks_for_many, "--prune needs -l, or --all for any labels"),
        (prune_allowlist and not prune, "--prune-allowlist needs --prune"),
    ]:
        if is_wrong:
            raise UsageError(message)
    options = writing.options(
        keep_comments=keep_comments,
        validation=validate.capitalize(),
        fallback=not no_fallback,
        overwrite=overwrite,
        server_side=server_side,
        force_conflicts=force_conflicts,
        force=force,
        cascade=cascade,
        timeout=seconds("--timeout", timeout) or _FOREVER,
    )
    from kubectl_lastapplied.apply.prune import Pruning
    from kubectl_lastapplied.commands.apply import apply

    pruning = Pruning.of(query.selector, comma_separated(prune_allowlist)) if prune else None
    outcomes = apply(connection, query, run.console, options, pruning)
    return writing.exit_code(run.present(outcomes, writing.format(run.console, output)))
