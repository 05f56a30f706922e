"""The flags of `audit`."""

from dataclasses import replace
from typing import Annotated, Literal

from kubectl_lastapplied.cli import exit_codes
from kubectl_lastapplied.cli.flags import (
    AllNamespaces,
    CommonFlags,
    IgnoreFlags,
    Names,
    ObjectFlags,
    Texts,
    flag,
)
from kubectl_lastapplied.cli.invocation import Invocation
from kubectl_lastapplied.cli.kubectl_syntax import comma_separated
from kubectl_lastapplied.cluster.http.kubeconfig import Kubeconfig, config_error
from kubectl_lastapplied.core.audit.findings import CHECKS, Severity
from kubectl_lastapplied.core.model.errors import UsageError
from kubectl_lastapplied.write.options import DryRun, WriteOptions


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
    from kubectl_lastapplied.output.audit import AuditFormat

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
    from kubectl_lastapplied.commands.audit.run import AuditOptions, audit

    connections = [replace(connection, context=name) for name in dict.fromkeys(contexts or [""])]
    options = AuditOptions(checks, ignoring.drift_filter(), WriteOptions(dry_run) if fix else None)
    audit(connections, query, run.console, options, shown.audit)
    run.console.check_warnings()
    if shown.audit.unreadable:
        return exit_codes.FAILED_TO_COMPARE
    return exit_codes.DIFFERENT if any(map(shown.fails, shown.audit.findings)) else 0
