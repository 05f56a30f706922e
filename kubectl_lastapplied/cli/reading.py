"""The commands that look. Each imports its work late, so that help and usage errors are quick."""

import os
from dataclasses import replace
from typing import Annotated, Literal

from kubectl_lastapplied.applying.options import DryRun, WriteOptions
from kubectl_lastapplied.cli import exit_codes
from kubectl_lastapplied.cli.flags import (
    AllNamespaces,
    CommonFlags,
    FieldManager,
    IgnoreFlags,
    Names,
    ObjectFlags,
    Text,
    Texts,
    flag,
)
from kubectl_lastapplied.cli.go_flags import comma_separated
from kubectl_lastapplied.cli.invocation import Invocation
from kubectl_lastapplied.cluster.kubeconfig import Kubeconfig, config_error
from kubectl_lastapplied.core.errors import UsageError
from kubectl_lastapplied.core.findings import CHECKS, Severity
from kubectl_lastapplied.output.formats import Format, JsonList, Report, YamlStream


def view(
    run: Invocation,
    objects: ObjectFlags,
    common: CommonFlags,
    names: Names = None,
    output: Annotated[
        Literal["yaml", "json"], flag("--output -o", "yaml or json.", "FORMAT")
    ] = "yaml",
    all_namespaces: AllNamespaces = False,
) -> int:
    """Print the last-applied configuration.

    \b
    Examples:
      kubectl lastapplied view deployment/web
      kubectl lastapplied view configmap,service -l app=web -A -o json
    """
    connection, query = common.start(run.console), objects.query(names, all_namespaces)
    query.require_objects()
    from kubectl_lastapplied.commands.view import view

    outcomes = view(connection, query, run.console, commented=output == "yaml")
    as_json = JsonList(run.console, by_name=not query.asks_for_many)
    return int(
        run.present(outcomes, YamlStream(run.console) if output == "yaml" else as_json).failed
    )


def diff(
    run: Invocation,
    ignoring: IgnoreFlags,
    objects: ObjectFlags,
    common: CommonFlags,
    names: Names = None,
    drift: Annotated[bool, flag("--drift", "What did others change, who and when?")] = False,
    three_way: Annotated[bool, flag("--three-way", "What would apply do, field by field?")] = False,
    output: Annotated[
        Literal["yaml", "json", "jsonpatch", "report"] | None,
        flag("--output -o", "yaml, json, jsonpatch or report.", "FORMAT"),
    ] = None,
    viewer: Annotated[Text, flag("--diff-viewer", "Show it in this program.", "COMMAND")] = None,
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
    """
    connection, query = common.start(run.console), objects.query(names, all_namespaces)
    ignored, by_field = ignoring.ignored(), drift or three_way
    for is_wrong, message in [
        (drift and three_way, "--drift and --three-way exclude each other"),
        (names and not drift, "only --drift takes TYPE or NAME; give files with -f"),
        (by_field and (viewer or output not in (None, "report")), "this diff has only -o report"),
        (
            not by_field and (ignored.paths or ignored.managers),
            "--ignore needs --drift or --three-way",
        ),
        (viewer and output in ("jsonpatch", "report"), "--diff-viewer shows only yaml or json"),
    ]:
        if is_wrong:
            raise UsageError(message)
    query.require_objects() if drift else query.require_files()
    from kubectl_lastapplied.commands import diff
    from kubectl_lastapplied.output import diffs, field_views

    console = run.console
    shown: Format
    if drift:
        outcomes = diff.drift(connection, query, console, ignored)
        shown = field_views.DriftView(console)
    elif three_way:
        options = WriteOptions(field_manager=field_manager)
        outcomes = diff.three_way(connection, query, console, ignored, options)
        shown = field_views.ThreeWayView(console)
    else:
        outcomes = diff.against_file(connection, query, console, explain=output == "report")
        if output == "jsonpatch":
            shown = diffs.Patches(console, by_name=True)
        elif program := viewer or os.environ.get("KUBECTL_EXTERNAL_DIFF"):
            shown = diffs.Viewer(console, program, as_json=output == "json")
        else:
            shown = diffs.Unified(console, as_json=output == "json")
    verdict = run.present(outcomes, Report(console) if output == "report" else shown)
    return 2 if verdict.failed else exit_codes.DIFFERENT if verdict.changed else 0


def audit(
    run: Invocation,
    ignoring: IgnoreFlags,
    objects: ObjectFlags,
    common: CommonFlags,
    names: Names = None,
    check: Annotated[Texts, flag("--check", f"Only these: {', '.join(CHECKS)}.", "CHECK")] = None,
    skip: Annotated[Texts, flag("--skip", "Not these checks.", "CHECK")] = None,
    fail_on: Annotated[
        Literal["info", "warning", "error", "never"],
        flag("--fail-on", "Exit 1 from info, warning (default), error or never.", "LEVEL"),
    ] = "warning",
    fix: Annotated[bool, flag("--fix", "Mend nested and server-fields.")] = False,
    dry_run: Annotated[
        DryRun, flag("--dry-run", "With --fix: write nothing.", "=MODE")
    ] = DryRun.NONE,
    all_contexts: Annotated[
        bool, flag("--all-contexts", "Every context; or repeat --context.")
    ] = False,
    output: Annotated[
        Literal["table", "json", "csv", "junit"],
        flag("--output -o", "table, json, csv or junit.", "FORMAT"),
    ] = "table",
    all_namespaces: AllNamespaces = False,
) -> int:
    """Check the annotation across a namespace, cluster or fleet.

    Exits 0 if clean, 1 on findings, and 2 if anything could not be read.

    \b
    Examples:
      kubectl lastapplied audit
      kubectl lastapplied audit deployments,services -A --check drift
      kubectl lastapplied audit -A --all-contexts -o junit
    """
    from kubectl_lastapplied.output.audit_formats import AuditFormat

    run.output = shown = AuditFormat(run.console, output, Severity.__members__.get(fail_on.upper()))
    connection, query = common.start(run.console), objects.query(names, all_namespaces)
    chosen, skipped = comma_separated(check), comma_separated(skip)
    if unknown := [name for name in chosen + skipped if name not in CHECKS]:
        raise UsageError(f'there is no check "{unknown[0]}"; choose from {", ".join(CHECKS)}')
    checks = frozenset(chosen or CHECKS).difference(skipped)
    if not checks:
        raise UsageError("--skip leaves no check to run")
    if all_contexts and common.context:
        raise UsageError("--all-contexts and --context exclude each other")
    contexts = (
        list(Kubeconfig(common.kubeconfig).entries["context"]) if all_contexts else common.context
    )
    if all_contexts and not contexts:
        raise config_error("the kubeconfig has no contexts")
    from kubectl_lastapplied.commands.audit import AuditOptions, audit

    connections = [replace(connection, context=name) for name in dict.fromkeys(contexts or [""])]
    options = AuditOptions(checks, ignoring.ignored(), WriteOptions(dry_run) if fix else None)
    shown.audit = audit(connections, query, run.console, options)
    run.console.check_warnings()
    if shown.audit.unreadable:
        return 2
    return exit_codes.DIFFERENT if any(map(shown.fails, shown.audit.findings)) else 0
