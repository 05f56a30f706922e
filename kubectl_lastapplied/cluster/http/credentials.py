"""Who we are to the server: tokens, client certificates, exec plugins and impersonation."""

import base64
import json
import math
import os
import re
import shutil
import subprocess
import threading
import time
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from urllib.parse import quote

from kubectl_lastapplied.cluster.http.kubeconfig import Connection, Settings, config_error, pem
from kubectl_lastapplied.core.config.manifests import decode
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.values import Json, Object, as_list, as_map, dig
from kubectl_lastapplied.core.text.limits import TextError
from kubectl_lastapplied.core.text.yaml_reader import read_yaml
from kubectl_lastapplied.local.urls import basic_authorization

_EXEC_EXTENSION = "client.authentication.k8s.io/exec"
_CLUSTER_INFO = (
    "server",
    "tls-server-name",
    "insecure-skip-tls-verify",
    "proxy-url",
    "disable-compression",
)


@dataclass(frozen=True)
class Credential:
    authorization: str | None = field(default=None, repr=False)
    certificate_and_key: bytes | None = field(default=None, repr=False)
    expires: float = math.inf


def impersonation_headers(user: Object) -> list[tuple[str, str]]:
    headers = [("Impersonate-User", user.get("as")), ("Impersonate-Uid", user.get("as-uid"))]
    headers += [("Impersonate-Group", group) for group in as_list(user.get("as-groups"))]
    for key, values in as_map(user.get("as-user-extra")).items():
        headers += [(f"Impersonate-Extra-{quote(key, safe='')}", each) for each in as_list(values)]
    if any(not str(value).isprintable() for _, value in headers):
        raise config_error("a name to impersonate holds a control character")
    # Go sends UTF-8, and Python encodes headers as Latin-1.
    return [(name, str(value).encode().decode("latin-1")) for name, value in headers if value]


class Credentials:
    """The current credential, renewed once for all threads when it expires or is refused."""

    def __init__(self, settings: Settings, connection: Connection, *, secure: bool) -> None:
        # As in kubectl, nothing secret is sent over plain HTTP.
        self._user = settings.user if secure else {}
        self._cluster = settings.cluster
        self._interactive = connection.interactive
        self._kuberc = connection.kuberc
        self._lock = threading.Lock()
        self._current: Credential | None = None
        self._failure: Failure | None = None

    def current(self, refused: Credential | None = None) -> Credential:
        with self._lock:
            if self._failure:
                raise self._failure
            held = self._current
            if held is None or held is refused or held.expires <= time.time():
                try:
                    held = self._current = self._obtain()
                except Failure as failure:
                    self._failure = failure
                    raise
            return held

    def _obtain(self) -> Credential:
        user = self._user
        certificate = _pair(pem(user, "client-certificate"), pem(user, "client-key"))
        if token := _static_token(user):
            return Credential(_bearer(token), certificate)
        if user.get("username"):
            login = f"{user['username']}:{user.get('password', '')}"
            return Credential(basic_authorization(login), certificate)
        if user.get("exec") and not certificate:
            return self._from_plugin(as_map(user["exec"]))
        return Credential(None, certificate)

    def _from_plugin(self, plugin: Object) -> Credential:
        command = str(plugin.get("command") or "")
        if not command or not plugin.get("apiVersion"):
            raise config_error("the user's exec entry needs a command and an apiVersion")
        program = self._program(command, plugin.get("installHint"))
        mode = plugin.get("interactiveMode") or "IfAvailable"
        interactive = mode != "Never" and self._interactive and os.isatty(0)
        if mode == "Always" and not interactive:
            raise _plugin_error(command, "needs a terminal on standard input")
        spec: Object = {"interactive": interactive}
        if plugin.get("provideClusterInfo"):
            spec["cluster"] = self._cluster_info()
        request = {"apiVersion": plugin.get("apiVersion"), "kind": "ExecCredential", "spec": spec}
        variables = {
            str(dig(e, "name")): str(dig(e, "value") or "") for e in as_list(plugin.get("env"))
        }
        try:
            run = subprocess.run(
                [program, *map(str, as_list(plugin.get("args")))],
                env={**os.environ, **variables, "KUBERNETES_EXEC_INFO": json.dumps(request)},
                stdin=None if interactive else subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=None if self._interactive else subprocess.DEVNULL,
                timeout=None if self._interactive else 5,
                check=False,
            )
        except ValueError:
            raise _plugin_error(
                command, "has an argument or variable that cannot be passed"
            ) from None
        except (OSError, subprocess.TimeoutExpired) as error:
            cause = getattr(error, "strerror", "it timed out")
            raise _plugin_error(command, f"cannot be run: {cause}") from None
        if run.returncode != 0:
            raise _plugin_error(command, f"exited with {run.returncode}")
        return _read_exec_credential(run.stdout, plugin)

    def _program(self, command: str, install_hint: str | None) -> str:
        """The file to run, if kuberc allows it. A PATH in the entry's `env` has no say."""
        if not (program := find_program(command)):
            cause = "no such executable file" if os.sep in command else "it is not on PATH"
            hint = f"; {install_hint}" if install_hint else ""
            raise _plugin_error(command, f"cannot be run: {cause}{hint}")
        if objection := _kuberc_objection(self._kuberc, program):
            raise _plugin_error(command, f"is not allowed: {objection}")
        return program

    def _cluster_info(self) -> Object:
        info = {name: self._cluster[name] for name in _CLUSTER_INFO if self._cluster.get(name)}
        if authority := pem(self._cluster, "certificate-authority"):
            info["certificate-authority-data"] = base64.b64encode(authority).decode()
        for extension in as_list(self._cluster.get("extensions")):
            if dig(extension, "name") == _EXEC_EXTENSION:
                info["config"] = extension.get("extension")
        return info


def _static_token(user: Object) -> str | None:
    if user.get("tokenFile"):
        try:
            return Path(user["tokenFile"]).read_text(errors="replace").strip() or user["token"]
        except (OSError, KeyError) as error:
            if not user.get("token"):
                cause = getattr(error, "strerror", "the file is empty")
                raise config_error(f"tokenFile {user['tokenFile']}: {cause}") from None
    if user.get("token") or not user.get("auth-provider"):
        return str(user["token"]) if user.get("token") else None
    # Refreshing would spend the refresh token, and we may not write the new one back.
    if token := dig(user, "auth-provider", "config", "id-token"):
        return str(token)
    raise config_error(
        "the auth-provider has no id-token; run any kubectl command to get one, "
        "or move to an exec plugin"
    )


def _bearer(token: str) -> str:
    if not (token.isascii() and token.isprintable()):
        raise config_error("the token holds characters that cannot be sent")
    return f"Bearer {token}"


def _pair(certificate: bytes | None, key: bytes | None) -> bytes | None:
    if certificate and not key:
        raise config_error("the client certificate comes without its key")
    return certificate + b"\n" + key if certificate and key else None


def _plugin_error(command: str, cause: str) -> Failure:
    return Failure(Code.CREDENTIALS, f"the credential plugin {command} {cause}")


def _read_exec_credential(output: bytes, plugin: Object) -> Credential:
    command = str(plugin.get("command"))
    try:
        answer = _parsed(decode(output))
        status = as_map(answer.get("status"))
        expiry = status.get("expirationTimestamp")
        expires = datetime.fromisoformat(str(expiry)).timestamp() if expiry else 0
    except (ValueError, TextError, RecursionError):
        raise _plugin_error(command, "did not print an ExecCredential") from None
    if answer.get("apiVersion") != plugin.get("apiVersion"):
        raise _plugin_error(command, f"did not answer in {plugin.get('apiVersion')}")
    parts = (str(status.get(n) or "").encode() for n in ("clientCertificateData", "clientKeyData"))
    certificate = _pair(*parts)
    if not status.get("token") and not certificate:
        raise _plugin_error(command, "gave neither a token nor a certificate")
    authorization = _bearer(str(status["token"])) if status.get("token") else None
    # A plugin written in Go says "never" with the zero time, in the year 1.
    return Credential(authorization, certificate, expires if expires > 0 else math.inf)


def _parsed(text: str) -> Object:
    try:
        answer = json.loads(text)
    except ValueError:
        answer = read_yaml(text, lambda *_: None)
    if not isinstance(answer, dict):
        raise ValueError
    return answer


_POLICY = "credentialPluginPolicy"
_ALLOWLIST = "credentialPluginAllowlist"


def find_program(command: str) -> str | None:
    """The file that a command means on our own PATH. Links are not resolved, as in kubectl."""
    found = shutil.which(command)
    return found and os.path.abspath(found)  # noqa: PTH100


def _kuberc_objection(explicit: str | None, program: str) -> str | None:
    """Why the program may not run as a credential plugin, or None if it may."""
    named = explicit or os.environ.get("KUBERC")
    if os.environ.get("KUBECTL_KUBERC", "").lower() == "false" or (named == "off" and not explicit):
        return None
    # Path.home() raises in a container whose user has no name.
    path = Path(named or os.path.expanduser("~/.kube/kuberc"))  # noqa: PTH111
    preference = _read(path) if named or os.access(path, os.F_OK) else {}
    policy, entries = preference.get(_POLICY) or "AllowAll", preference.get(_ALLOWLIST)
    if policy not in ("AllowAll", "DenyAll", "Allowlist"):
        raise config_error(f"kuberc {path}: {_POLICY} must be AllowAll, DenyAll or Allowlist")
    if policy != "Allowlist":
        if entries is not None:
            raise config_error(f"kuberc {path}: {_ALLOWLIST} needs {_POLICY}: Allowlist")
        return f"{_POLICY} is DenyAll in {path}" if policy == "DenyAll" else None
    commands = [_command(entry) for entry in as_list(entries)]
    if not commands or not all(commands):
        raise config_error(f"kuberc {path}: {_ALLOWLIST} needs entries, each with one command")
    is_listed = program in map(find_program, commands)
    return None if is_listed else f"{program} is not in the {_ALLOWLIST} of {path}"


def _read(path: Path) -> Object:
    """The first document that has a policy. One that cannot be read allows nothing."""
    try:
        documents = re.split(r"(?m)^---.*$", decode(path.read_bytes()))
        for text in documents:
            content = as_map(read_yaml(text, lambda *_: None)) if "credentialPlugin" in text else {}
            if _POLICY in content or _ALLOWLIST in content:
                return content
    except OSError as error:
        raise config_error(f"kuberc {path}: {error.strerror}") from None
    except TextError as error:
        raise config_error(f"kuberc {path}: {error.cause}") from None
    return {}


def _command(entry: Json) -> str:
    """An entry's command, or "" if it has not exactly one. kubectl 1.35 calls it `name`."""
    given = {str(value) for key in ("command", "name") if (value := as_map(entry).get(key))}
    return given.pop() if len(given) == 1 else ""
