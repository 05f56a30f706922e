"""--env and --app, which take the place of the flags that name objects, sets and namespaces."""

import json
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, NamedTuple

from kubectl_lastapplied.cli.apply_flags import ApplyFlags, WaitFlags
from kubectl_lastapplied.cli.flag_groups import Flag, gathered
from kubectl_lastapplied.cli.flags import Text, Texts, flag
from kubectl_lastapplied.cli.invocation import Invocation
from kubectl_lastapplied.cli.kubectl_syntax import Words, comma_separated
from kubectl_lastapplied.cluster.http.kubeconfig import Connection
from kubectl_lastapplied.core.config.applyset_parent import parent_named
from kubectl_lastapplied.core.model.errors import UsageError
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.plan.options import ApplyOptions, RunOptions, WriteOptions
from kubectl_lastapplied.local.sources import Inputs
from kubectl_lastapplied.targets.query import Query

if TYPE_CHECKING:
    from kubectl_lastapplied.commands.project.selection import Place, Selection

_REPLACED = {
    "filename": "-f",
    "kustomize": "-k",
    "selector": "-l",
    "everything": "--all",
    "only": "--only",
    "applyset": "--applyset",
    "namespace": "-n",
    "default_namespace": "--default-namespace",
    "all_namespaces": "-A",
    "local": "--local",
    "names": "a TYPE or NAME",
    "recursive": "-R",
}
_DEFAULTS = {"prune": True, "keep_drift": True, "rollback_on_failure": True}


class ProjectFlags(NamedTuple):
    env: Annotated[
        Text, flag("--env", "Work on the project's apps in this environment.", "NAME", "Project")
    ] = None
    app: Annotated[Texts, flag("--app", "Only this app. Can be repeated.", "NAME", "Project")] = (
        None
    )
    project: Annotated[
        Text, flag("--project", "The project file (lastapplied.yaml).", "FILE", "Project")
    ] = None
    allow_commands: Annotated[
        bool, flag("--allow-commands", "Let apps run their `command`.", None, "Project")
    ] = False

    def open(self, run: Invocation, connection: Connection) -> "Selection | None":
        """Reads the project and connects. Returns None without --env."""
        if self.env is None:
            if self.app or self.project is not None or self.allow_commands:
                raise UsageError("--app, --project and --allow-commands need --env")
            return None
        if given := [spelled for name, spelled in _REPLACED.items() if run.given.get(name)]:
            raise UsageError(f"with --env, the project names the objects; leave {given[0]} out")
        from kubectl_lastapplied.commands.project.selection import Selection
        from kubectl_lastapplied.local.project import ProjectFolder

        run.console.noted = set()  # An app may be planned and rendered several times.
        folder, names = ProjectFolder(self.project, self.env), comma_separated(self.app)
        found = Selection(
            folder, names, connection, run.console, allows_commands=self.allow_commands
        )
        if run.given.get("undo_file") and found.places[1:]:
            raise UsageError("--undo-file records one app; name it with --app")
        return found

    def one(self, run: Invocation, connection: Connection) -> "Place | None":
        if self.env is not None and len(comma_separated(self.app)) != 1:
            raise UsageError("with --env, this command needs exactly one --app")
        return found.places[0] if (found := self.open(run, connection)) else None

    def set_named(
        self, run: Invocation, connection: Connection, name: Text
    ) -> tuple[Connection, Ref]:
        """Returns the way to the one app's set, or else to that of --applyset."""
        if place := self.one(run, connection):
            return place.connection, place.parent
        if name is None:
            raise UsageError("--applyset is required, or --env and --app")
        return connection, parent_named(name)


def apply_flags(
    run: Invocation,
    selection: "Selection",
    flags: list[Flag],
    write: WriteOptions,
    *,
    is_plan: bool = False,
) -> "Callable[[Place], tuple[ApplyOptions, RunOptions]]":
    """The command line wins over an app's options, and those win over the defaults."""

    def of(place: "Place") -> tuple[ApplyOptions, RunOptions]:
        app, values = place.app, dict[str, object]()
        for key, value in app.options.items():
            texts = (
                json.dumps(e) if type(e) is bool else e
                for e in (value if type(value) is list else [value])
            )
            words = Words(flags, [f"--{key}={each}" for each in texts])
            try:
                if words.faults or not isinstance(value, str | int | list):
                    raise UsageError(next(iter(words.faults), f"{key} needs a value"))
                values |= words.converted()
            except UsageError as error:
                raise selection.folder.project.error(
                    (*app.path, "options", key), error.message
                ) from None
        values = _DEFAULTS | values | run.given | {"applyset": app.applyset}
        applying, query = gathered(ApplyFlags, values), Query(inputs=Inputs((app.name,)))
        try:
            applying.check(query)
            own = replace(write, field_manager=str(values.get("field_manager") or "") or None)
            options = applying.options(own, gathered(WaitFlags, values))
            return applying.how(query), replace(options, is_plan=is_plan)
        except UsageError as error:
            raise selection.folder.project.error(app.path, f"{app.name}: {error.message}") from None

    return of
