"""The flags of `edit`."""

from typing import Annotated, Literal

from kubectl_lastapplied.cli.flags import (
    AllNamespaces,
    CommonFlags,
    KeepComments,
    Names,
    ObjectFlags,
    WriteFlags,
    flag,
)
from kubectl_lastapplied.cli.invocation import Invocation


def edit(
    run: Invocation,
    writing: WriteFlags,
    objects: ObjectFlags,
    common: CommonFlags,
    names: Names = None,
    output: Annotated[
        Literal["name", "report", "yaml", "json"] | None,
        flag(
            "--output -o",
            "yaml or json is the format in the editor. "
            "name or report is what is printed afterwards.",
            "FORMAT",
        ),
    ] = None,
    then_apply: Annotated[bool, flag("--apply", "Apply the edit to the live object too.")] = False,
    write_back: Annotated[
        bool, flag("--write-back", "Make the same change in the file given with -f.")
    ] = False,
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
    from kubectl_lastapplied.commands.edit.loop import EditOptions, edit

    printed = output if output in ("name", "report") else None
    options = writing.options(keep_comments=keep_comments)
    how = EditOptions(then_apply, write_back, output == "json", common.show_secrets)
    sink = run.sink_for(writing.format(run.console, printed))
    edit(connection, query, run.console, sink, options, how)
    return writing.exit_code(sink.verdict())
