"""The flags of `audit`."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple

from kubectl_lastapplied.cli import exit_codes
from kubectl_lastapplied.cli.flags import (
    AllNamespaces,
    CommonFlags,
    IgnoreFlags,
    Names,
    ObjectFlags,
    Text,
    Texts,
    UndoFile,
    flag,
    unused_file,
)
from kubectl_lastapplied.cli.invocation import Invocation
from kubectl_lastapplied.cli.kubectl_syntax import comma_separated
from kubectl_lastapplied.cluster.http.kubeconfig import Connection, Kubeconfig, config_error
from kubectl_lastapplied.core.audit.findings import CHECKS, SEVERITIES
from kubectl_lastapplied.core.model.errors import UsageError
from kubectl_lastapplied.core.plan.options import DryRun, WriteOptions
from kubectl_lastapplied.targets.query import Query

if TYPE_CHECKING:
    from kubectl_lastapplied.commands.audit.options import AuditOptions


class ScanFlags(NamedTuple):
    check: Annotated[Texts, flag("--check", f"Only these: {', '.join(CHECKS)}.", "CHECK")] = None
    skip: Annotated[Texts, flag("--skip", "Not these checks.", "CHECK")] = None
    target_version: Annotated[
        Text, flag("--target-version", "An API removed by this release is an error.", "1.N")
    ] = None
    exclude_namespace: Annotated[
        Texts, flag("--exclude-namespace", "Not the namespaces that match.", "GLOB")
    ] = None
    fix: Annotated[bool, flag("--fix", "Fix nested, server-fields and secret-data.")] = False
    dry_run: Annotated[DryRun, flag("--dry-run", "With --fix: write nothing.", "=MODE")] = (
        DryRun.NONE
    )
    undo_file: UndoFile = None
    all_contexts: Annotated[bool, flag("--all-contexts", "Every context; or repeat --context.")] = (
        False
    )
    local: Annotated[bool, flag("--local", "Read the dump or manifests of -f, no cluster.")] = False
    shard: Annotated[Text, flag("--shard", "Scan only shard I of N, counting from 0.", "I/N")] = (
        None
    )

    def options(self, query: Query, ignoring: IgnoreFlags, *, shows_values: bool) -> "AuditOptions":
        from kubectl_lastapplied.commands.audit.options import AuditOptions
        from kubectl_lastapplied.core.audit.deprecations import Release
        from kubectl_lastapplied.core.audit.scan import ScanSettings, Shard

        chosen, skipped = comma_separated(self.check), comma_separated(self.skip)
        if unknown := [name for name in chosen + skipped if name not in CHECKS]:
            raise UsageError(f'there is no check "{unknown[0]}"; choose from {", ".join(CHECKS)}')
        checks = tuple(c for c in CHECKS if c in (chosen or CHECKS) and c not in skipped)
        if not checks:
            raise UsageError("--skip leaves no check to run")
        if self.target_version is not None and "deprecated-api" not in checks:
            raise UsageError("--target-version needs the check deprecated-api")
        if self.shard is not None and (query.inputs or query.names):
            raise UsageError("--shard shares out types; give no NAME, -f or -k")
        if self.undo_file is not None and not self.fix:
            raise UsageError("--undo-file needs --fix")
        target = None if self.target_version is None else Release.parse(self.target_version)
        excluded = tuple(comma_separated(self.exclude_namespace))
        drift = ignoring.drift_filter()
        hiding = drift.paths, drift.managers, drift.all_managers
        return AuditOptions(
            query,
            ScanSettings(checks, query.arguments, query.selector or "", excluded, target, *hiding),
            Shard() if self.shard is None else Shard.parse(self.shard),
            WriteOptions(self.dry_run, undo_file=unused_file(self.undo_file)) if self.fix else None,
            shows_values,
        )

    def connections(self, connection: Connection, named: list[str]) -> list[Connection]:
        if self.all_contexts and named:
            raise UsageError("--all-contexts and --context exclude each other")
        if self.local and (self.fix or self.all_contexts or named[1:]):
            raise UsageError("--local takes no --fix, no --all-contexts and at most one --context")
        if self.all_contexts:
            named = list(Kubeconfig(connection.kubeconfig).entries["context"])
            if not named:
                raise config_error("the kubeconfig has no contexts")
        if self.undo_file is not None and len(set(named)) > 1:
            raise UsageError("an undo file is about one cluster; fix one --context at a time")
        return [replace(connection, context=name) for name in dict.fromkeys(named or [""])]


def _has_any(flags: object) -> bool:
    return flags != type(flags)()


def audit(
    run: Invocation,
    scanning: ScanFlags,
    ignoring: IgnoreFlags,
    objects: ObjectFlags,
    common: CommonFlags,
    names: Names = None,
    output: Annotated[
        Literal["table", "json", "csv", "junit", "html", "prometheus"],
        flag("--output -o", "table, json, csv, junit, html or prometheus.", "FORMAT"),
    ] = "table",
    fail_on: Annotated[
        Literal["info", "warning", "error", "never"],
        flag(
            "--fail-on",
            "The lowest severity that exits 1: info, warning (default), error or never.",
            "LEVEL",
        ),
    ] = "warning",
    baseline: Annotated[Text, flag("--baseline", "Accept the findings in it.", "FILE")] = None,
    write_baseline: Annotated[
        Text, flag("--write-baseline", "Record the findings in it.", "FILE")
    ] = None,
    combine: Annotated[
        Texts, flag("--combine", "Join this -o json report, and scan nothing.", "FILE")
    ] = None,
    show_values: Annotated[
        bool, flag("--show-values", "With json or html: drifted values, Secrets masked.")
    ] = False,
    all_namespaces: AllNamespaces = False,
) -> int:
    """Check the annotation across a namespace, cluster, fleet or dump.

    Exits 0 if clean, 1 on findings, and 2 if anything could not be read.

    \b
    Examples:
      kubectl lastapplied audit
      kubectl lastapplied audit deployments,services -A --check drift
      kubectl lastapplied audit -A --all-contexts --baseline known.yaml -o html
      kubectl lastapplied audit --local -f manifests/ --target-version 1.34
      kubectl lastapplied audit --combine 0.json --combine 1.json -o prometheus
    """
    from kubectl_lastapplied.output.audit import AuditFormat

    console, threshold = run.console, SEVERITIES.get(fail_on)
    run.output = shown = AuditFormat(console, output, threshold)
    connection, total = common.start(console), shown.audit
    if show_values and output not in ("json", "html"):
        raise UsageError("--show-values needs -o json or -o html")
    if combine:
        narrowing = names or all_namespaces or common.namespace or common.context
        if narrowing or any(map(_has_any, (scanning, ignoring, objects))):
            raise UsageError(
                "--combine scans nothing: repeat it for each report, "
                "and give the flags that choose objects and checks to the runs that make them"
            )
    else:
        dump = objects.query().inputs if scanning.local else None
        if scanning.local:
            objects = objects._replace(filename=None, recursive=False, kustomize=None)
        query = objects.query(names, all_namespaces)
        options = scanning.options(query, ignoring, shows_values=show_values)
        connections = scanning.connections(connection, common.context or [])
    from kubectl_lastapplied.commands.audit import run as sources

    baselines = None
    if (baseline, write_baseline) != (None, None):
        from kubectl_lastapplied.commands.audit.baseline import Baselines

        baselines = Baselines(baseline, write_baseline)
    if combine:
        sources.combine(combine, console, total, shows_values=show_values)
    else:
        sources.audit(connections, dump, console, options, total)
    if baselines:
        baselines.judge(total, console)
    console.check_warnings()
    if total.unreadable:
        return exit_codes.FAILED_TO_COMPARE
    return exit_codes.DIFFERENT if any(each.fails(threshold) for each in total.findings) else 0
