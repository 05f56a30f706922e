"""The flags of the commands on a whole ApplySet: `history`, `rollback`, `test` and `delete`."""

from dataclasses import replace
from typing import Annotated, Literal

from kubectl_lastapplied.cli import exit_codes
from kubectl_lastapplied.cli.apply_flags import (
    Allowlist,
    Cascade,
    ChangeCause,
    EarlyPostHooks,
    Force,
    KeepDrift,
    Logs,
    NoHooks,
    WaitFlags,
    allowed_kinds,
    checked_cause,
)
from kubectl_lastapplied.cli.flags import (
    AllNamespaces,
    CommonFlags,
    NameOrReport,
    SetName,
    Text,
    WriteFlags,
    flag,
)
from kubectl_lastapplied.cli.invocation import Invocation
from kubectl_lastapplied.cli.kubectl_syntax import seconds
from kubectl_lastapplied.cli.project_flags import ProjectFlags
from kubectl_lastapplied.core.config.applyset_parent import parent_named
from kubectl_lastapplied.core.model.errors import Code, UsageError
from kubectl_lastapplied.core.plan.options import ApplyOptions, DryRun


def history(
    run: Invocation,
    project: ProjectFlags,
    common: CommonFlags,
    applyset: Annotated[
        Text, flag("--applyset", "Only this set: NAME or configmap/NAME.", "NAME")
    ] = None,
    since: Annotated[
        Text, flag("--since", "Only the releases of this past time, as in 12h.", "TIME")
    ] = None,
    output: Annotated[
        Literal["table", "json", "yaml"], flag("--output -o", "table, json or yaml.", "FORMAT")
    ] = "table",
    all_namespaces: AllNamespaces = False,
) -> int:
    """List the revisions of an ApplySet, or of all in order of time.

    \b
    Examples:
      kubectl lastapplied history --applyset shop
      kubectl lastapplied history -A --since 12h
      kubectl lastapplied history --applyset configmap/shop -o json
    """
    connection, console = common.start(run.console), run.console
    age = None if since is None else seconds("--since", since)
    if applyset is not None and all_namespaces:
        raise UsageError("--applyset and -A exclude each other")

    from kubectl_lastapplied.commands.history import history, history_of, history_of_all
    from kubectl_lastapplied.output.sets import print_history

    if selection := project.open(run, connection):
        found = history_of(selection.sets.values(), console)
    elif applyset is None:
        found = history_of_all(connection, console, all_namespaces=all_namespaces)
    else:
        found = history(connection, parent_named(applyset), console)
    print_history(console, found.since(age), output, names_sets=applyset is None)
    console.show_remarks()
    console.check_warnings()
    return int(bool(found.failures))


def rollback(
    run: Invocation,
    waiting: WaitFlags,
    writing: WriteFlags,
    project: ProjectFlags,
    common: CommonFlags,
    applyset: SetName = None,
    revision: Annotated[
        int | None,
        flag(
            "--to-revision",
            "The revision to apply. The default is the last good one that differs from the newest.",
            "N",
            min=1,
            max=999_999_999,
        ),
    ] = None,
    secrets: Annotated[
        Literal["restore", "keep"] | None,
        flag("--secrets", "If Secret values differ: restore the old, or keep the new.", "CHOICE"),
    ] = None,
    change_cause: ChangeCause = None,
    no_hooks: NoHooks = False,
    early_post_hooks: EarlyPostHooks = False,
    keep_drift: KeepDrift = False,
    force: Force = False,
    cascade: Cascade = None,
    force_conflicts: Annotated[
        bool,
        flag(
            "--force-conflicts",
            "Take over other managers' fields, and delete data that others have stored.",
        ),
    ] = False,
    no_wait: Annotated[bool, flag("--no-wait", "Do not wait for readiness.")] = False,
    output: NameOrReport = None,
) -> int:
    """Apply an earlier revision of an ApplySet, prune and wait.

    \b
    Examples:
      kubectl lastapplied rollback --applyset shop --dry-run=server
      kubectl lastapplied rollback --applyset shop --to-revision 4 --secrets=keep
    """
    connection, parent = project.set_named(run, common.start(run.console), applyset)
    how = ApplyOptions(
        prune=True,
        applyset=parent,
        runs_hooks=not no_hooks,
        may_not_move=False,
        change_cause=checked_cause(change_cause),
    )
    # The server took the manifests once, perhaps under --validate=warn.
    write = writing.options(
        keep_drift=keep_drift,
        force=force,
        cascade=cascade,
        force_conflicts=force_conflicts,
        validation="Warn",
    )
    options = waiting.options(write, is_implied=not no_wait)
    options = replace(options, preflight=True, early_post_hooks=early_post_hooks)

    from kubectl_lastapplied.commands.sets import rollback

    shown = writing.format(run.console, output, totals=True)
    if write.is_dry:
        from kubectl_lastapplied.output.plan.text import TextPlan

        options, is_local = replace(options, is_plan=True), write.dry_run is DryRun.CLIENT
        shown = (
            shown if output else TextPlan(run.console, is_local=is_local, stat=False, full=False)
        )
    sink = run.sink_for(shown)
    rollback(connection, run.console, sink, revision, secrets, how, options)
    return writing.exit_code(sink.verdict())


def test(
    run: Invocation,
    project: ProjectFlags,
    common: CommonFlags,
    applyset: SetName = None,
    timeout: Annotated[Text, flag("--timeout", "Limit each test (5m).", "TIME")] = None,
    logs: Logs = False,
    output: Annotated[Literal["report"] | None, flag("--output -o", "report.", "FORMAT")] = None,
) -> int:
    """Run the test hooks of an ApplySet's current revision.

    Exits 0 if all pass or there are none, 1 if one fails, and 2 on any other
    error.

    \b
    Examples:
      kubectl lastapplied test --applyset shop --logs
      kubectl lastapplied test --applyset shop --timeout 10m -o report
    """
    connection, writing = common.start(run.console), WriteFlags()
    options = WaitFlags(timeout=timeout, logs=logs).options(writing.options(validation="Warn"))

    from kubectl_lastapplied.commands.sets import test

    sink = run.sink_for(writing.format(run.console, output, totals=True))
    if selection := project.open(run, connection):
        selection.each(sink, lambda e, to: test(e.connection, e.parent, run.console, to, options))
    else:
        test(*project.set_named(run, connection, applyset), run.console, sink, options)
    codes = sink.verdict().codes
    return exit_codes.FAILED_TO_COMPARE if codes - {Code.NOT_READY} else int(bool(codes))


def delete(
    run: Invocation,
    waiting: WaitFlags,
    writing: WriteFlags,
    project: ProjectFlags,
    common: CommonFlags,
    applyset: SetName = None,
    no_hooks: NoHooks = False,
    cascade: Cascade = None,
    prune_allowlist: Allowlist = None,
    output: NameOrReport = None,
) -> int:
    """Delete the members of an ApplySet, its history and its parent.

    \b
    Examples:
      kubectl lastapplied delete --applyset shop --dry-run=server
      kubectl lastapplied delete --applyset shop --wait --undo-file shop.undo
    """
    connection, parent = project.set_named(run, common.start(run.console), applyset)
    options = waiting.options(writing.options(cascade=cascade))
    options = replace(options, allowed=allowed_kinds(prune_allowlist))

    from kubectl_lastapplied.commands.sets import delete

    sink = run.sink_for(writing.format(run.console, output, totals=True))
    delete(connection, parent, run.console, sink, options, runs_hooks=not no_hooks)
    return writing.exit_code(sink.verdict())
