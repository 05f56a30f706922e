"""The flags of `view`."""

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
