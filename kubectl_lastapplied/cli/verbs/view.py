"""The flags of `view`."""

from dataclasses import replace
from typing import Annotated, Literal

from kubectl_lastapplied.cli.flags import (
    AllNamespaces,
    CommonFlags,
    Names,
    ObjectFlags,
    flag,
)
from kubectl_lastapplied.cli.invocation import Invocation
from kubectl_lastapplied.output.formats import JsonList, YamlStream


def view(
    run: Invocation,
    objects: ObjectFlags,
    common: CommonFlags,
    names: Names = None,
    output: Annotated[
        Literal["yaml", "json"], flag("--output -o", "yaml or json.", "FORMAT")
    ] = "yaml",
    local: Annotated[bool, flag("--local", "Read the dump given with -f, and no cluster.")] = False,
    all_namespaces: AllNamespaces = False,
) -> int:
    """Print the last-applied configuration.

    \b
    Examples:
      kubectl lastapplied view deployment/web
      kubectl lastapplied view configmap,service -l app=web -A -o json
    """
    connection, commented = common.start(run.console), output == "yaml"
    if local:
        query = replace(objects, filename=None, kustomize=None).query(names, all_namespaces)
        from kubectl_lastapplied.commands.view_dump import view_dump

        dump = objects.query().inputs
        outcomes = view_dump(dump, query, connection.namespace, run.console, commented=commented)
    else:
        query = objects.query(names, all_namespaces)
        query.require_objects()
        from kubectl_lastapplied.commands.view import view

        outcomes = view(connection, query, run.console, commented=commented)
    as_json = JsonList(run.console, by_name=not query.asks_for_many)
    return int(
        run.present(outcomes, YamlStream(run.console) if output == "yaml" else as_json).failed
    )
