"""Choosing the cluster, identity and namespace that kubectl would choose.

The official client's loader picks another current context, ignores impersonation and may rewrite
the file, so none of it is used.
"""

import base64
import os
from dataclasses import dataclass, field
from pathlib import Path

from kubectl_lastapplied.core.config.manifests import Source, decode
from kubectl_lastapplied.core.model.errors import Code, Failure, UsageError
from kubectl_lastapplied.core.model.values import Json, Object, as_list, as_map, omit
from kubectl_lastapplied.core.text.limits import TextError
from kubectl_lastapplied.core.text.yaml_reader import read_yaml
from kubectl_lastapplied.local.urls import without_credentials

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_PATH_FIELDS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")
_SECTIONS = ("cluster", "user", "context")
# Checked because a guess is dangerous: the string "false" would turn verification off.
_FIELD_TYPES = {
    name: kind
    for kind, names in [
        (bool, "insecure-skip-tls-verify disable-compression provideClusterInfo"),
        (list, "clusters users contexts as-groups args env"),
        (dict, "exec auth-provider as-user-extra"),
        (str, "current-context name namespace server proxy-url tls-server-name command"),
        (str, "token username password as as-uid " + " ".join(_PATH_FIELDS)),
    ]
    for name in names.split()
}
_TYPE_NAMES = {bool: "true or false", list: "a list", dict: "a map", str: "a string, in quotes"}


@dataclass(frozen=True)
class Connection:
    """The connection flags. `cluster_fields` and `user_fields` use the kubeconfig's own names."""

    kubeconfig: str | None = None
    context: str | None = None
    cluster: str | None = None
    user: str | None = None
    namespace: str | None = None
    cluster_fields: Object = field(default_factory=dict)
    user_fields: Object = field(default_factory=dict, repr=False)
    timeout: float | None = None
    cache_dir: str | None = None
    concurrency: int = 8
    interactive: bool = True
    kuberc: str | None = None
    namespace_is_default: bool = False
    """Manifests may name other namespaces."""

    def flags_for(self, context: str) -> tuple[str, ...]:
        """What a command that we suggest needs in order to reach the same cluster.

        It names the context even if that is the current one, which may be another by then.
        """
        server = self.cluster_fields.get("server")
        given = {
            "--kubeconfig": self.kubeconfig,
            "--context": context,
            "--cluster": self.cluster,
            "--server": server and without_credentials(server),
        }
        return tuple(word for flag, value in given.items() if value for word in (flag, value))


@dataclass(frozen=True)
class Settings:
    context: str
    namespace: str
    cluster: Object
    user: Object = field(repr=False)

    def as_kubeconfig(self) -> Object:
        """Returns a kubeconfig with which another program connects in the very same way."""
        context = {"cluster": "run", "user": "run", "namespace": self.namespace}
        return {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "run",
            "contexts": [{"name": "run", "context": context}],
            "clusters": [{"name": "run", "cluster": _anchored(self.cluster, Path.cwd())}],
            "users": [{"name": "run", "user": _anchored(self.user, Path.cwd())}],
        }


def config_error(message: str) -> Failure:
    return Failure(Code.KUBECONFIG, message)


def user_extras(pairs: list[str]) -> dict[str, list[str]]:
    """The values of --as-user-extra, in the form that a kubeconfig has them."""
    extras: dict[str, list[str]] = {}
    for key, equals, value in (pair.partition("=") for pair in pairs):
        if not (key and equals):
            raise UsageError("--as-user-extra needs KEY=VALUE")
        extras.setdefault(key, []).append(value)
    return extras


def pem(entry: Object, name: str) -> bytes | None:
    """A certificate or key, given inline or as a file."""
    try:
        if data := entry.get(f"{name}-data"):
            return base64.b64decode(str(data))
        return Path(entry[name]).read_bytes() if entry.get(name) else None
    except OSError as error:
        raise config_error(f"{name} {entry[name]}: {error.strerror}") from None
    except ValueError:
        raise config_error(f"{name}-data in the kubeconfig is not base64") from None


class Kubeconfig:
    """The files merged: the first to set the current context, or an entry by a name, wins."""

    def __init__(self, explicit: str | None) -> None:
        self.current_context = ""
        self.entries: dict[str, dict[str, Object]] = {section: {} for section in _SECTIONS}
        listed = os.environ.get("KUBECONFIG") or str(Path.home() / ".kube" / "config")
        for name in [explicit] if explicit else filter(None, listed.split(os.pathsep)):
            if explicit or os.access(name, os.F_OK):
                self._add(Path(name))

    def _add(self, path: Path) -> None:
        content = _read(path)
        self.current_context = self.current_context or content.get("current-context") or ""
        for section in _SECTIONS:
            entries: dict[str, Object] = {}
            for named in as_list(content.get(f"{section}s")):
                name = _typed(named, path).get("name") or ""
                if name in entries:
                    raise config_error(f'kubeconfig {path}: two {section}s are named "{name}"')
                entry = _typed(as_map(named).get(section), path)
                _typed(entry.get("exec"), path)
                entries[name] = _anchored(entry, path.absolute().parent)
            self.entries[section] |= omit(entries, *self.entries[section])

    def entry(self, section: str, name: Json, *, required: bool) -> Object:
        if name and required and str(name) not in self.entries[section]:
            raise config_error(f'the kubeconfig has no {section} named "{name}"')
        return self.entries[section].get(str(name), {}) if name else {}


def _read(path: Path) -> Object:
    try:
        source = Source(str(path), decode(path.read_bytes()))
    except OSError as error:
        raise config_error(f"kubeconfig {path}: {error.strerror}") from None
    try:
        content = read_yaml(source.text, lambda *_: None)
    except TextError as error:
        raise config_error(f"kubeconfig {source.place(error.offset)}: {error.cause}") from None
    return _typed(content, path)


def _typed(entry: Json, path: Path) -> Object:
    if not isinstance(entry, dict | None):
        raise config_error(f"{path} is not a kubeconfig")
    for name, value in as_map(entry).items():
        kind = _FIELD_TYPES.get(name)
        if kind and value is not None and not isinstance(value, kind):
            raise config_error(f"kubeconfig {path}: {name} must be {_TYPE_NAMES[kind]}")
    return as_map(entry)


def _anchored(entry: Object, folder: Path) -> Object:
    """Relative paths mean the folder of the file that they are written in."""
    entry = {
        **entry,
        **{key: str(folder / str(entry[key])) for key in _PATH_FIELDS if entry.get(key)},
    }
    command = str(as_map(entry.get("exec")).get("command", ""))
    if os.sep in command:
        entry["exec"] = {**entry["exec"], "command": str(folder / command)}
    return entry


def resolve(connection: Connection) -> Settings:
    config = Kubeconfig(connection.kubeconfig)
    name = connection.context or config.current_context
    context = config.entry("context", name, required=True)
    cluster = config.entry(
        "cluster", connection.cluster or context.get("cluster"), required=bool(connection.cluster)
    )
    user = config.entry(
        "user", connection.user or context.get("user"), required=bool(connection.user)
    )
    namespace = connection.namespace or context.get("namespace")
    if _is_in_cluster():
        namespace = namespace or _pod_namespace()
        # A kubeconfig that names a cluster or a user, however badly, did not mean the pod's own.
        if not (cluster or user or context.get("cluster") or "server" in connection.cluster_fields):
            cluster, user = _in_cluster_entries()
    cluster = _with_cluster_flags(cluster, connection.cluster_fields)
    if not cluster.get("server"):
        raise config_error(
            f'the context "{name}" names no cluster with a server'
            if name
            else "no cluster is configured; set KUBECONFIG, or give --kubeconfig or --context"
        )
    user = _with_user_flags(user, connection.user_fields)
    return Settings(name, str(namespace or "default"), cluster, user)


def _with_cluster_flags(cluster: Object, flags: Object) -> Object:
    trust = ("certificate-authority", "certificate-authority-data", "insecure-skip-tls-verify")
    if any(key in flags for key in trust):
        cluster = omit(cluster, *trust)
    if "server" in flags:
        cluster = omit(cluster, "tls-server-name")
    cluster = {**cluster, **flags}
    if cluster.get(trust[2]) and (cluster.get(trust[0]) or cluster.get(trust[1])):
        raise config_error(
            "a certificate authority and insecure-skip-tls-verify exclude each other; remove one"
        )
    return cluster


def _with_user_flags(user: Object, flags: Object) -> Object:
    superseded = {
        "token": "tokenFile",
        "client-certificate": "client-certificate-data",
        "client-key": "client-key-data",
    }
    extras = as_map(user.get("as-user-extra")) | flags.get("as-user-extra", {})
    user = {**omit(user, *(superseded[key] for key in flags if key in superseded)), **flags}
    if extras:
        user["as-user-extra"] = extras
    if not user.get("as") and any(
        user.get(key) for key in ("as-groups", "as-uid", "as-user-extra")
    ):
        raise config_error("impersonating a group, uid or extra needs a user too; add --as")
    if (user.get("token") or user.get("tokenFile")) and user.get("username"):
        raise config_error("the user has both a token and a username; remove one")
    return user


def _is_in_cluster() -> bool:
    variables = ("KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT")
    return all(map(os.environ.get, variables)) and (SERVICE_ACCOUNT / "token").is_file()


def _in_cluster_entries() -> tuple[Object, Object]:
    host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ["KUBERNETES_SERVICE_PORT"]
    cluster = {"server": f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"}
    if (SERVICE_ACCOUNT / "ca.crt").is_file():
        cluster["certificate-authority"] = str(SERVICE_ACCOUNT / "ca.crt")
    return cluster, {"tokenFile": str(SERVICE_ACCOUNT / "token")}


def _pod_namespace() -> str:
    file = SERVICE_ACCOUNT / "namespace"
    return os.environ.get("POD_NAMESPACE") or (file.read_text().strip() if file.is_file() else "")
