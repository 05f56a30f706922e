"""The project file, which defines applications and their environments."""

import contextlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import yaml

from kubectl_lastapplied.core.config.applyset_parent import parent_named
from kubectl_lastapplied.core.config.manifests import PROJECT, Source, read_documents
from kubectl_lastapplied.core.model.errors import Failure, InputError
from kubectl_lastapplied.core.model.paths import Path, spell
from kubectl_lastapplied.core.model.regex import regex
from kubectl_lastapplied.core.model.values import Json, Object, as_list, dig
from kubectl_lastapplied.core.text.limits import TextError

OPTIONS = (
    *("cascade", "early-post-hooks", "field-manager", "force", "force-conflicts", "history-limit"),
    *("keep-comments", "keep-drift", "no-hooks", "overwrite", "preflight", "prune"),
    *("prune-allowlist", "ready-when", "rollback-on-failure", "server-side", "timeout"),
    *("validate", "wait"),
)
_SOURCES = ("files", "kustomize", "helm", "command")
# `list` is a list of strings.
TOP = {"apiVersion": str, "kind": str, "environments": dict, "patches": str, "apps": object}
ENVIRONMENT = {"context": str, "server": str}
APP = {"name": str, "namespace": str, "applyset": str, "environments": list, "options": dict}
APP |= {"files": list, "kustomize": str, "helm": dict, "command": list}
CHART = {
    "chart": str,
    "repo": str,
    "version": str,
    "release": str,
    "values": list,
    "updateCRDs": bool,
}
_KINDS = {str: "a string", dict: "a map", list: "a list of strings", bool: "true or false"}
_NAME = regex(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")


class Chart(NamedTuple):
    chart: str
    release: str
    values: list[str]
    repo: str | None
    version: str | None
    updates_crds: bool

    @property
    def is_remote(self) -> bool:
        return bool(self.repo) or "://" in self.chart


@dataclass(frozen=True)
class App:
    """An application in one environment. Its paths are relative to the file."""

    name: str
    namespace: str
    applyset: str
    options: Mapping[str, Json]
    files: list[str]
    kustomize: str | None
    chart: Chart | None
    command: list[str]
    path: Path
    """Where it is in the file."""


class Project:
    def __init__(self, source: Source) -> None:
        self._source = source
        try:
            values = [each.value for each in read_documents(source, self._refuse) if each.value]
        except TextError as error:
            raise InputError(source.place(error.offset), error.cause) from None
        if len(values) != 1 or (dig(values[0], "apiVersion"), dig(values[0], "kind")) != PROJECT:
            raise self.error((), f"expected one document of kind {PROJECT[1]} in {PROJECT[0]}")
        top = self._checked(values[0], (), TOP, ("environments", "apps"))
        self.patches: str | None = top.get("patches")
        self.environments: dict[str, Object] = {
            self._name(name, ("environments", name)): self._checked(
                each or {}, ("environments", name), ENVIRONMENT
            )
            for name, each in top["environments"].items()
        }
        if not isinstance(top["apps"], list):
            raise self.error(("apps",), "apps must be a list")
        self._apps = {
            name: [
                app
                for index, each in enumerate(top["apps"])
                if (app := self._app(each, index, name))
            ]
            for name in self.environments
        }
        for apps in self._apps.values():
            self._check_apart(apps)

    def apps(self, environment: str) -> list[App]:
        return self._apps[environment]

    def _refuse(self, cause: str, offset: int) -> None:
        raise TextError(cause, offset)

    def error(self, path: Path, cause: str) -> InputError:
        """Names the line of the key or item at the path, or of the nearest one above it."""
        offset = 0
        with contextlib.suppress(yaml.YAMLError, StopIteration):
            nodes = yaml.compose_all(self._source.text, yaml.SafeLoader)
            node = next(each for each in nodes if isinstance(each, yaml.MappingNode))
            for step in path:
                pairs = ((each, each) if isinstance(step, int) else each for each in node.value)
                key, node = next(p for i, p in enumerate(pairs) if step in (i, p[0].value))
                offset = key.start_mark.index
        return InputError(self._source.place(offset), cause)

    def _checked(
        self, value: Json, path: Path, keys: Mapping[str, type], required: Collection[str] = ()
    ) -> Object:
        if not isinstance(value, dict):
            raise self.error(path, f"{spell(path)} must be a map")
        for key, each in value.items():
            if key not in keys:
                raise self.error((*path, key), f"unknown key {key}; there are {', '.join(keys)}")
            has_text = keys[key] is not list or all(isinstance(e, str) for e in as_list(each))
            if not (isinstance(each, keys[key]) and has_text):
                raise self.error((*path, key), f"{key} must be {_KINDS[keys[key]]}")
        if lacking := [key for key in required if not value.get(key)]:
            raise self.error(path, f"{lacking[0]} is not set")
        return value

    def _name(self, name: str, path: Path) -> str:
        if not _NAME.fullmatch(name):
            raise self.error(path, f'"{name}" must be lower-case letters, digits and dashes')
        return name

    def _app(self, value: Json, index: int, environment: str) -> App | None:
        path: Path = ("apps", index)
        app = self._checked(value, path, APP, ("name", "namespace"))
        name, names = self._name(app["name"], (*path, "name")), app.get("environments")
        if unknown := [each for each in names or () if each not in self.environments]:
            raise self.error((*path, "environments"), f"there is no environment {unknown[0]}")
        if len([key for key in _SOURCES if key in app]) != 1 or not any(map(app.get, _SOURCES)):
            raise self.error(path, f"{name} needs exactly one of {', '.join(_SOURCES)}")
        self._checked(app.get("options", {}), (*path, "options"), dict.fromkeys(OPTIONS, object))
        if names is not None and environment not in names:
            return None
        app, chart = _substituted(app, environment), None
        if "helm" in app:
            given = self._checked(app["helm"], (*path, "helm"), CHART, ("chart",))
            release = self._name(given.get("release", name), (*path, "helm", "release"))
            chart = Chart(
                given["chart"],
                release,
                given.get("values", []),
                given.get("repo"),
                given.get("version"),
                given.get("updateCRDs", False),
            )
            if chart.is_remote and not chart.version:
                raise self.error((*path, "helm"), "a remote chart needs a version")
        return App(
            name,
            self._name(app["namespace"], (*path, "namespace")),
            app.get("applyset", name),
            app.get("options", {}),
            app.get("files", []),
            app.get("kustomize"),
            chart,
            app.get("command", []),
            path,
        )

    def _check_apart(self, apps: list[App]) -> None:
        seen: dict[object, App] = {}
        for app in apps:
            try:
                parent = parent_named(app.applyset)._replace(namespace=app.namespace)
            except Failure as error:
                raise self.error((*app.path, "applyset"), error.message) from None
            for key, noun in ((app.name, "name"), (parent, "set")):
                if (other := seen.setdefault(key, app)) is not app:
                    raise self.error(app.path, f"{app.name} has the same {noun} as {other.name}")


def _substituted(value: Json, environment: str) -> Json:
    if isinstance(value, dict):
        return {key: _substituted(each, environment) for key, each in value.items()}
    if isinstance(value, list):
        return [_substituted(each, environment) for each in value]
    return value.replace("{env}", environment) if isinstance(value, str) else value
