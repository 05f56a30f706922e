"""The flags of `diff`."""

import os
from typing import Annotated, Literal

from kubectl_lastapplied.cli import exit_codes
from kubectl_lastapplied.cli.flags import (
    AllNamespaces,
    CommonFlags,
    FieldManager,
    IgnoreFlags,
    Names,
    ObjectFlags,
    Text,
    flag,
)
from kubectl_lastapplied.cli.invocation import Invocation
from kubectl_lastapplied.cli.project_flags import ProjectFlags
from kubectl_lastapplied.cluster.http.kubeconfig import Connection
from kubectl_lastapplied.core.config.applyset_parent import parent_named
from kubectl_lastapplied.core.model.errors import UsageError
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.outcome import Outcomes
from kubectl_lastapplied.core.plan.options import ApplyOptions, RunOptions, WriteOptions
from kubectl_lastapplied.output.formats import Format, Report
from kubectl_lastapplied.targets.query import Query


def diff(
    run: Invocation,
    ignoring: IgnoreFlags,
    objects: ObjectFlags,
    project: ProjectFlags,
    common: CommonFlags,
    names: Names = None,
    drift: Annotated[bool, flag("--drift", "What did others change, who and when?")] = False,
    three_way: Annotated[bool, flag("--three-way", "What would apply do, field by field?")] = False,
    output: Annotated[
        Literal["yaml", "json", "jsonpatch", "report"] | None,
        flag("--output -o", "yaml, json, jsonpatch or report.", "FORMAT"),
    ] = None,
    viewer: Annotated[Text, flag("--diff-viewer", "Show it in this program.", "COMMAND")] = None,
    server_side: Annotated[
        bool, flag("--server-side", "With --three-way: compare as `apply --server-side` would.")
    ] = False,
    save_config: Annotated[
        bool, flag("--save-config", "With --server-side: compare without the annotation.")
    ] = True,
    applyset: Annotated[
        Text,
        flag(
            "--applyset",
            "With --drift, check the members of this ApplySet. "
            "With --three-way, compare as `apply --applyset` would.",
            "NAME",
        ),
    ] = None,
    first: Annotated[
        int | None,
        flag(
            "--from-revision",
            "Compare this revision of --applyset with a later one.",
            "N",
            min=1,
            max=999_999_999,
        ),
    ] = None,
    second: Annotated[
        int | None,
        flag(
            "--to-revision",
            "The revision to compare with. The default is the newest.",
            "N",
            min=1,
            max=999_999_999,
        ),
    ] = None,
    field_manager: FieldManager = None,
    all_namespaces: AllNamespaces = False,
) -> int:
    """Compare the last-applied configuration with files, or with the live object.

    Exits 0 if nothing differs, 1 if something does, and 2 on failure.

    \b
    Examples:
      kubectl lastapplied diff -f web.yaml
      kubectl lastapplied diff --drift deployment --all --ignore spec.replicas
      kubectl lastapplied diff --three-way -f web.yaml
      kubectl lastapplied diff --applyset shop --from-revision 3
    """
    connection = common.start(run.console)
    query = objects.query(names, all_namespaces, applyset if drift or first else None)
    drift_filter, by_field = ignoring.drift_filter(), drift or three_way
    for is_wrong, message in [
        (drift and three_way, "--drift and --three-way exclude each other"),
        (names and not drift, "only --drift takes TYPE or NAME; give files with -f"),
        (by_field and (viewer or output not in (None, "report")), "this diff has only -o report"),
        (
            not by_field and (drift_filter.paths or drift_filter.managers),
            "--ignore needs --drift or --three-way",
        ),
        (not by_field and drift_filter.all_managers, "--all-managers needs --drift or --three-way"),
        (server_side and not three_way, "--server-side needs --three-way"),
        (
            applyset is not None and not (by_field or first),
            "--applyset needs --drift, --three-way or --from-revision",
        ),
        (
            first and (by_field or (applyset or project.env) is None),
            "--from-revision needs --applyset, and no other mode",
        ),
        (second and not first, "--to-revision needs --from-revision"),
        (viewer and output in ("jsonpatch", "report"), "--diff-viewer shows only yaml or json"),
    ]:
        if is_wrong:
            raise UsageError(message)
    if not (selection := project.open(run, connection)):
        query.require_objects() if drift or first else query.require_files()
    from kubectl_lastapplied.commands import diff
    from kubectl_lastapplied.output import field_diff, unified_diff

    console = run.console

    def compared(connection: Connection, query: Query, parent: Ref | None) -> Outcomes:
        if drift:
            return diff.drift(connection, query, console, drift_filter)
        if three_way:
            write = WriteOptions(
                field_manager=field_manager, server_side=server_side, save_config=save_config
            )
            how = ApplyOptions(applyset=parent, only_compares=True)
            return diff.three_way(connection, query, console, drift_filter, how, RunOptions(write))
        if first:
            from kubectl_lastapplied.commands.history import diff_revisions

            return diff_revisions(connection, query, (first, second), console)
        return diff.against_file(connection, query, console)

    if selection:
        from kubectl_lastapplied.commands.project.rendering import rendered_query

        outcomes = selection.outcomes(
            lambda e: compared(
                e.connection,
                e.members if drift or first else rendered_query(selection, e),
                e.parent,
            )
        )
    else:
        outcomes = compared(connection, query, None if applyset is None else parent_named(applyset))
    shown: Format
    if by_field:
        shown = field_diff.DriftView(console) if drift else field_diff.ThreeWayView(console)
    elif output == "jsonpatch":
        shown = unified_diff.Patches(console, by_name=not first)
    elif program := viewer or os.environ.get("KUBECTL_EXTERNAL_DIFF"):
        shown = unified_diff.Viewer(console, program, as_json=output == "json")
    else:
        shown = unified_diff.Unified(console, as_json=output == "json")
    verdict = run.present(outcomes, Report(console) if output == "report" else shown)
    if drift and output != "report" and verdict.changed:
        console.note("`kubectl lastapplied accept` keeps a change, and `revert` undoes it")
    if verdict.failed:
        return exit_codes.FAILED_TO_COMPARE
    return exit_codes.DIFFERENT if verdict.changed else 0
