"""The flags of `set`."""

from typing import Annotated

from kubectl_lastapplied.cli.flags import (
    CommonFlags,
    KeepComments,
    ObjectFlags,
    Output,
    WriteFlags,
    flag,
)
from kubectl_lastapplied.cli.invocation import Invocation


def set_(
    run: Invocation,
    writing: WriteFlags,
    objects: ObjectFlags,
    common: CommonFlags,
    output: Output = None,
    create: Annotated[
        bool, flag("--create-annotation", "Create the annotation on objects that lack it.")
    ] = False,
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

    options = writing.options(keep_comments=keep_comments)
    sink = run.sink_for(writing.format(run.console, output))
    set_annotation(connection, query, run.console, sink, options, create=create)
    return writing.exit_code(sink.verdict())
