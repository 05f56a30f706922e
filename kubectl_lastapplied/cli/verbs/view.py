"""The flags of `view`."""

from typing import Annotated, Literal

from kubectl_lastapplied.cli.flags import (
    AllNamespaces,
    CommonFlags,
    Local,
    Names,
    ObjectFlags,
    Text,
    flag,
)
from kubectl_lastapplied.cli.invocation import Invocation
from kubectl_lastapplied.core.config.applyset_parent import parent_named
from kubectl_lastapplied.core.model.errors import UsageError
from kubectl_lastapplied.output.formats import JsonList, YamlStream


def view(
    run: Invocation,
    objects: ObjectFlags,
    common: CommonFlags,
    names: Names = None,
    output: Annotated[
        Literal["yaml", "json"], flag("--output -o", "yaml or json.", "FORMAT")
    ] = "yaml",
    local: Local = False,
    applyset: Annotated[Text, flag("--applyset", "Print a revision of this set.", "NAME")] = None,
    revision: Annotated[
        int | None,
        flag(
            "--revision",
            "With --applyset: print this revision, not the current one.",
            "N",
            min=1,
            max=999_999_999,
        ),
    ] = None,
    all_namespaces: AllNamespaces = False,
) -> int:
    """Print the last-applied configuration.

    \b
    Examples:
      kubectl lastapplied view deployment/web
      kubectl lastapplied view configmap,service -l app=web -A -o json
      kubectl lastapplied view --applyset shop --revision 3
    """
    connection, commented = common.start(run.console), output == "yaml"
    if applyset is not None:
        query = objects.query(names, all_namespaces, applyset)

        from kubectl_lastapplied.commands.history import view_revision

        outcomes = view_revision(connection, parent_named(applyset), revision, run.console)
    elif revision is not None:
        raise UsageError("--revision needs --applyset")
    elif local:
        query = objects._replace(filename=None, kustomize=None).query(names, all_namespaces)
        from kubectl_lastapplied.commands.view_dump import view_dump

        dump = objects.query().inputs
        outcomes = view_dump(dump, query, connection.namespace, run.console, commented=commented)
    else:
        query = objects.query(names, all_namespaces)
        query.require_objects()
        from kubectl_lastapplied.commands.view import view

        outcomes = view(connection, query, run.console, commented=commented)
    as_json = JsonList(run.console, by_name=not (query.asks_for_many or query.applyset))
    return int(
        run.present(outcomes, YamlStream(run.console) if output == "yaml" else as_json).failed
    )
