"""The flags of `export`."""

from typing import Annotated, Literal

from kubectl_lastapplied.cli.flags import (
    AllNamespaces,
    CommonFlags,
    MembersOf,
    Names,
    ObjectFlags,
    Text,
    flag,
)
from kubectl_lastapplied.cli.invocation import Invocation
from kubectl_lastapplied.core.model.errors import UsageError
from kubectl_lastapplied.output.formats import Format, JsonList, YamlStream


def export(
    run: Invocation,
    objects: ObjectFlags,
    common: CommonFlags,
    names: Names = None,
    output: Annotated[
        Literal["yaml", "json"], flag("--output -o", "yaml or json.", "FORMAT")
    ] = "yaml",
    out_dir: Annotated[Text, flag("--out-dir", "Write a file for each object here.", "DIR")] = None,
    overwrite: Annotated[bool, flag("--overwrite", "With --out-dir: replace files.")] = False,
    include_managed: Annotated[
        bool, flag("--include-managed", "Include objects that Helm, Argo CD or Flux manage.")
    ] = False,
    omit_namespace: Annotated[
        bool, flag("--omit-namespace", "Leave the namespace out, for `apply -n OTHER`.")
    ] = False,
    applyset: MembersOf = None,
    all_namespaces: AllNamespaces = False,
) -> int:
    """Print the manifests that people would have written for live objects.

    With no type, it takes all that people made in the namespace, or with -A in
    the cluster.

    \b
    Examples:
      kubectl lastapplied export deployment/web
      kubectl lastapplied export -n shop --out-dir manifests --show-secrets
      kubectl lastapplied export -n shop --omit-namespace > shop.yaml
    """
    connection, query = common.start(run.console), objects.query(names, all_namespaces, applyset)
    if out_dir == "":
        raise UsageError("--out-dir needs a name, not an empty string")
    if overwrite and not out_dir:
        raise UsageError("--overwrite needs --out-dir")
    if omit_namespace and all_namespaces:
        raise UsageError("--omit-namespace takes one namespace; give -n in place of -A")
    from kubectl_lastapplied.commands.export.run import export
    from kubectl_lastapplied.output.folder import Folder

    shown: Format
    if out_dir:
        shown = Folder(run.console, out_dir, output, overwrite=overwrite)
    elif output == "json":
        shown = JsonList(
            run.console, by_name=bool(query.names or query.inputs) and not query.asks_for_many
        )
    else:
        shown = YamlStream(run.console)
    outcomes = export(
        connection,
        query,
        run.console,
        commented=output == "yaml",
        include_managed=include_managed,
        omit_namespace=omit_namespace,
    )
    return int(run.present(outcomes, shown).failed)
