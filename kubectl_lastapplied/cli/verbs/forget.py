"""The flags of `forget`."""

from typing import Annotated, Literal

from kubectl_lastapplied.cli.flags import (
    AllNamespaces,
    CommonFlags,
    Names,
    ObjectFlags,
    WriteBack,
    WriteFlags,
    flag,
)
from kubectl_lastapplied.cli.invocation import Invocation
from kubectl_lastapplied.core.model import paths


def forget(
    run: Invocation,
    writing: WriteFlags,
    objects: ObjectFlags,
    common: CommonFlags,
    fields: Annotated[list[str], flag("--field", "The field to forget. Can be repeated.", "PATH")],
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

    sink = run.sink_for(writing.format(run.console, output))
    forget(connection, query, run.console, sink, writing.options(), parsed, to_file=write_back)
    return writing.exit_code(sink.verdict())
