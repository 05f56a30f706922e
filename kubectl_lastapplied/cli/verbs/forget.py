"""The flags of `forget`."""

from typing import Annotated

from kubectl_lastapplied.cli.apply_flags import WaitFlags
from kubectl_lastapplied.cli.flags import (
    AllNamespaces,
    CommonFlags,
    LockTimeout,
    NameOrReport,
    Names,
    ObjectFlags,
    Text,
    Texts,
    WriteBack,
    WriteFlags,
    flag,
)
from kubectl_lastapplied.cli.invocation import Invocation
from kubectl_lastapplied.core.config.applyset_parent import parent_named
from kubectl_lastapplied.core.model import paths
from kubectl_lastapplied.core.model.errors import UsageError


def forget(
    run: Invocation,
    writing: WriteFlags,
    objects: ObjectFlags,
    common: CommonFlags,
    fields: Annotated[
        Texts, flag("--field", "The field to forget. Can be repeated.", "PATH")
    ] = None,
    names: Names = None,
    output: NameOrReport = None,
    write_back: WriteBack = False,
    applyset: Annotated[
        Text,
        flag(
            "--applyset",
            "Take the objects out of this set. With --all, also remove the set.",
            "NAME",
        ),
    ] = None,
    timeout: LockTimeout = None,
    all_namespaces: AllNamespaces = False,
) -> int:
    """Stop managing fields, or members of a set; their live values stay.

    \b
    Examples:
      kubectl lastapplied forget deployment/web --field spec.replicas
      kubectl lastapplied forget -f web.yaml --field spec.replicas --write-back
      kubectl lastapplied forget --applyset shop pvc/data
      kubectl lastapplied forget --applyset shop --all
    """
    connection, query = common.start(run.console), objects.query(names, all_namespaces)
    if applyset is not None:
        if fields or write_back or all_namespaces or query.selector:
            raise UsageError(
                "--applyset takes whole objects, and no --field, --write-back, -l or -A"
            )
        if query.everything == bool(query.names or query.inputs) or (query.everything and names):
            raise UsageError("--applyset needs either TYPE/NAME or -f, or --all for the whole set")
        from kubectl_lastapplied.commands import sets

        sink = run.sink_for(writing.format(run.console, output))
        options = WaitFlags(timeout=timeout).options(writing.options())
        sets.forget(connection, parent_named(applyset), query, run.console, sink, options)
        return writing.exit_code(sink.verdict())
    if not fields:
        raise UsageError("forget needs --field PATH, or --applyset NAME")
    query.require_objects()
    parsed = [paths.parse(field) for field in fields]
    from kubectl_lastapplied.commands.forget import forget

    sink = run.sink_for(writing.format(run.console, output))
    forget(connection, query, run.console, sink, writing.options(), parsed, to_file=write_back)
    return writing.exit_code(sink.verdict())
