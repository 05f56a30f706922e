"""Which credential plugins the user's kuberc allows. Its aliases and defaults are kubectl's own."""

import os
import re
import shutil
from pathlib import Path

from kubectl_lastapplied.cluster.http.kubeconfig import config_error
from kubectl_lastapplied.core.config.manifests import decode
from kubectl_lastapplied.core.model.values import Json, Object, as_list, as_map
from kubectl_lastapplied.core.text.limits import TextError
from kubectl_lastapplied.core.text.yaml_reader import read_yaml

_POLICY = "credentialPluginPolicy"
_ALLOWLIST = "credentialPluginAllowlist"


def find_program(command: str) -> str | None:
    """The file that a command means on our own PATH. Links are not resolved, as in kubectl."""
    found = shutil.which(command)
    return found and os.path.abspath(found)  # noqa: PTH100


def objection(explicit: str | None, program: str) -> str | None:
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
