"""The flags of `plan`."""

from dataclasses import replace
from typing import Annotated, Literal

from kubectl_lastapplied.cli import exit_codes
from kubectl_lastapplied.cli.apply_flags import ApplyFlags
from kubectl_lastapplied.cli.flags import CommonFlags, FieldManager, ObjectFlags, UndoFile, flag
from kubectl_lastapplied.cli.invocation import Invocation
from kubectl_lastapplied.cli.wait_flags import WaitFlags
from kubectl_lastapplied.core.model.errors import UsageError
from kubectl_lastapplied.output.formats import Format, Report
from kubectl_lastapplied.write.options import DryRun, WriteOptions


def plan(
    run: Invocation,
    applying: ApplyFlags,
    waiting: WaitFlags,
    objects: ObjectFlags,
    common: CommonFlags,
    output: Annotated[
        Literal["markdown", "report"] | None, flag("--output -o", "markdown or report.", "FORMAT")
    ] = None,
    stat: Annotated[bool, flag("--stat", "A line for each object.")] = False,
    full: Annotated[bool, flag("--full", "CRD schemas, long values and new objects too.")] = False,
    dry_run: Annotated[
        DryRun, flag("--dry-run", "server (default), or client with read rights alone.", "MODE")
    ] = DryRun.SERVER,
    field_manager: FieldManager = None,
    undo_file: UndoFile = None,
) -> int:
    """Show all that an apply would do, and write nothing.

    Exits 0 if nothing would change, 1 if something would, and 2 on failure,
    the apply's included. It takes apply's flags; those about waiting and undoing
    change nothing here.

    \b
    Examples:
      kubectl lastapplied plan -R -f manifests --applyset shop --prune
      kubectl lastapplied plan -k overlays/prod -o markdown > comment.md
      kubectl lastapplied plan -f web.yaml --dry-run=client --stat
    """
    connection, query = common.start(run.console), objects.query()
    applying.check(query)
    if dry_run is DryRun.NONE:
        raise UsageError("plan writes nothing; its --dry-run is client or server")
    if stat and full:
        raise UsageError("--stat and --full exclude each other")
    options = applying.options(WriteOptions(dry_run, field_manager), waiting)
    phases = replace(applying.phases(query, waiting, is_dry=True), is_plan=True)
    from kubectl_lastapplied.commands.apply import apply
    from kubectl_lastapplied.output.plan.content import UNFORESEEN
    from kubectl_lastapplied.output.plan.markdown import MarkdownPlan
    from kubectl_lastapplied.output.plan.text import TextPlan

    shown: Format = Report(run.console, dry_run.value, is_plan=True)
    if output != "report":
        style = MarkdownPlan if output == "markdown" else TextPlan
        shown = style(run.console, is_local=dry_run is DryRun.CLIENT, stat=stat, full=full)
    elif dry_run is DryRun.CLIENT:
        run.console.note(UNFORESEEN)
    verdict = run.present(apply(connection, query, run.console, options, phases), shown)
    if verdict.failed:
        return exit_codes.FAILED_TO_COMPARE
    return exit_codes.DIFFERENT if verdict.changed else 0
