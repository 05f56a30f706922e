"""The commands that write. Each imports its work late, so that help and usage errors are quick."""

from typing import Annotated, Literal

from kubectl_lastapplied.cli.flags import (
    AllNamespaces,
    CommonFlags,
    KeepComments,
    Names,
    ObjectFlags,
    Texts,
    WriteBack,
    WriteFlags,
    flag,
)
from kubectl_lastapplied.cli.go_flags import comma_separated, seconds
from kubectl_lastapplied.cli.invocation import Invocation
from kubectl_lastapplied.core import paths
from kubectl_lastapplied.core.errors import UsageError

Output = Annotated[
    Literal["name", "report", "yaml", "json"] | None,
    flag("--output -o", "name, report, yaml or json.", "FORMAT"),
]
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
        output,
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
    from kubectl_lastapplied.applying.pruning import Pruning
    from kubectl_lastapplied.commands.apply import apply

    pruning = Pruning.of(query.selector, comma_separated(prune_allowlist)) if prune else None
    outcomes = apply(connection, query, run.console, options, pruning)
    return writing.exit_code(run.present(outcomes, writing.format(run.console, output)))


def set_(
    run: Invocation,
    writing: WriteFlags,
    objects: ObjectFlags,
    common: CommonFlags,
    output: Output = None,
    create: Annotated[bool, flag("--create-annotation", "Also where there is none yet.")] = False,
    keep_comments: KeepComments = False,
) -> int:
    """Record files as applied, and change nothing else.

    \b
    Examples:
      kubectl lastapplied set -f web.yaml
      kubectl lastapplied set -f handmade.yaml --create-annotation
    """
    connection, query = common.start(run.console), objects.query()
    query.require_files()
    from kubectl_lastapplied.commands.set_ import set_annotation

    options = writing.options(output, keep_comments=keep_comments)
    outcomes = set_annotation(connection, query, run.console, options, create=create)
    return writing.exit_code(run.present(outcomes, writing.format(run.console, output)))


def edit(
    run: Invocation,
    writing: WriteFlags,
    objects: ObjectFlags,
    common: CommonFlags,
    names: Names = None,
    output: Annotated[
        Literal["name", "report", "yaml", "json"] | None,
        flag("--output -o", "Print name or report; edit as yaml or json.", "FORMAT"),
    ] = None,
    then_apply: Annotated[bool, flag("--apply", "Apply the edit to the live object too.")] = False,
    write_back: WriteBack = False,
    keep_comments: KeepComments = False,
    all_namespaces: AllNamespaces = False,
) -> int:
    """Edit the last-applied configuration, comments kept.

    \b
    Examples:
      kubectl lastapplied edit deployment/web
      kubectl lastapplied edit -f web.yaml --apply --write-back
    """
    connection, query = common.start(run.console), objects.query(names, all_namespaces)
    query.require_objects()
    from kubectl_lastapplied.commands.edit import EditOptions, edit

    printed = output if output in ("name", "report") else None
    options = writing.options(printed, keep_comments=keep_comments)
    how = EditOptions(then_apply, write_back, output == "json", common.show_secrets)
    outcomes = edit(connection, query, run.console, options, how)
    return writing.exit_code(run.present(outcomes, writing.format(run.console, printed)))


def forget(
    run: Invocation,
    writing: WriteFlags,
    objects: ObjectFlags,
    common: CommonFlags,
    fields: Annotated[list[str], flag("--field", "The field to forget; repeats.", "PATH")],
    names: Names = None,
    output: Annotated[
        Literal["name", "report"] | None, flag("--output -o", "name or report.", "FORMAT")
    ] = None,
    write_back: WriteBack = False,
    all_namespaces: AllNamespaces = False,
) -> int:
    """Stop managing fields; their live values stay.

    \b
    Examples:
      kubectl lastapplied forget deployment/web --field spec.replicas
      kubectl lastapplied forget -f web.yaml --field spec.replicas --write-back
    """
    connection, query = common.start(run.console), objects.query(names, all_namespaces)
    query.require_objects()
    parsed = [paths.parse(field) for field in fields]
    from kubectl_lastapplied.commands.forget import forget

    options = writing.options(output)
    outcomes = forget(connection, query, run.console, options, parsed, write_back=write_back)
    return writing.exit_code(run.present(outcomes, writing.format(run.console, output)))
