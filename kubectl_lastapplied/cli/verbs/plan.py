"""The flags of `plan`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

from kubectl_lastapplied.cli import exit_codes
from kubectl_lastapplied.cli.apply_flags import ApplyFlags, WaitFlags
from kubectl_lastapplied.cli.flag_groups import flags_of
from kubectl_lastapplied.cli.flags import (
    CommonFlags,
    FieldManager,
    ObjectFlags,
    Text,
    flag,
)
from kubectl_lastapplied.cli.invocation import Invocation
from kubectl_lastapplied.cli.project_flags import ProjectFlags, apply_flags
from kubectl_lastapplied.core.model.errors import Code, Failure, UsageError
from kubectl_lastapplied.core.plan.options import DryRun, WriteOptions
from kubectl_lastapplied.output.formats import Format, Report


def plan(
    run: Invocation,
    applying: ApplyFlags,
    waiting: WaitFlags,
    objects: ObjectFlags,
    project: ProjectFlags,
    common: CommonFlags,
    output: Annotated[
        Literal["markdown", "report"] | None, flag("--output -o", "markdown or report.", "FORMAT")
    ] = None,
    stat: Annotated[bool, flag("--stat", "Show one line for each object.")] = False,
    full: Annotated[
        bool, flag("--full", "Also show CRD schemas, long values and new objects.")
    ] = False,
    dry_run: Annotated[
        DryRun,
        flag("--dry-run", "server (the default), or client, which needs only read rights.", "MODE"),
    ] = DryRun.SERVER,
    field_manager: FieldManager = None,
    undo_file: Annotated[
        Text, flag("--undo-file", "This flag is accepted but ignored.", "FILE")
    ] = None,
    digest_file: Annotated[
        Text, flag("--digest-file", "Save the digest here, for `apply --expect-plan`.", "FILE")
    ] = None,
) -> int:
    """Show all that an apply would do, and write nothing.

    Exits 0 if nothing would change, 1 if something would, and 2 if the plan
    fails or the apply would fail. It takes apply's flags, and ignores those
    about waiting and undoing.

    \b
    Examples:
      kubectl lastapplied plan -R -f manifests --applyset shop --prune
      kubectl lastapplied plan -k overlays/prod -o markdown > comment.md
      kubectl lastapplied plan -f web.yaml --dry-run=client --stat
    """
    connection, query = common.start(run.console), objects.query()
    # An earlier plan's digest must not outlive one that fails.
    _save_digest(digest_file, "")
    if not (selection := project.open(run, connection)):
        applying.check(query)
    if dry_run is DryRun.NONE:
        raise UsageError("plan writes nothing; its --dry-run is client or server")
    if stat and full:
        raise UsageError("--stat and --full exclude each other")
    write = WriteOptions(dry_run, field_manager)
    from kubectl_lastapplied.commands.apply import apply
    from kubectl_lastapplied.output.plan.content import UNFORESEEN
    from kubectl_lastapplied.output.plan.markdown import MarkdownPlan
    from kubectl_lastapplied.output.plan.text import TextPlan

    shown: Format = Report(run.console, dry_run.value)
    if output != "report":
        style = MarkdownPlan if output == "markdown" else TextPlan
        shown = style(run.console, is_local=dry_run is DryRun.CLIENT, stat=stat, full=full)
    elif dry_run is DryRun.CLIENT:
        run.console.note(UNFORESEEN)
    sink = run.sink_for(shown)
    if selection:
        from kubectl_lastapplied.commands.project.deploying import deploy

        deploy(selection, sink, apply_flags(run, selection, flags_of(plan), write, is_plan=True))
    else:
        options = replace(applying.options(write, waiting), is_plan=True)
        apply(connection, query, run.console, sink, applying.how(query), options)
    verdict = sink.verdict()
    _save_digest(digest_file, "" if verdict.failed else f"{shown.digest}\n")
    if verdict.failed:
        return exit_codes.FAILED_TO_COMPARE
    return exit_codes.DIFFERENT if verdict.changed else 0


def _save_digest(name: str | None, text: str) -> None:
    try:
        if name is not None:
            Path(name).write_text(text)
    except OSError as error:
        raise Failure(Code.WRITE_BACK, f"--digest-file {name}: {error.strerror}") from None
