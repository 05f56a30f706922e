"""Somebody at a shell, in a namespace and a folder of their own."""

import functools
import json
import os
import secrets
import shutil
import subprocess
import sys
import time
import urllib.error
import urllib.parse
from dataclasses import dataclass
from pathlib import Path

from tests.support.forking import PLUGIN, run_forked

_EXECUTABLE = str(Path(sys.executable).with_name(PLUGIN))
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


@dataclass(frozen=True)
class Run:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def lines(self):
        return self.out.splitlines()


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition did not come true"
        time.sleep(0.05)
    return value


@functools.cache
def _common_types(lab):
    """The path of each type in the usual groups, by all its names."""
    found = {}
    for root in (
        "/apis/rbac.authorization.k8s.io/v1",
        "/apis/batch/v1",
        "/apis/apps/v1",
        "/api/v1",
    ):
        for each in json.loads(lab.request("GET", root))["resources"]:
            scope = "/namespaces/{}" if each["namespaced"] else ""
            names = [each["name"], each["singularName"], *each.get("shortNames", [])]
            found |= dict.fromkeys(names, f"{root}{scope}/{each['name']}")
    return found


def _path_of(lab, kind, namespace):
    return _common_types(lab).get(kind.lower(), "").format(namespace)


class User:
    forks = not os.environ.get("LASTAPPLIED_NO_FORK")

    def __init__(self, lab, folder):
        self.lab = lab
        self.folder = folder
        self.namespace = f"t-{secrets.token_hex(5)}"
        lab.request("POST", "/api/v1/namespaces", {"metadata": {"name": self.namespace}})
        kubeconfig = self.write("kubeconfig", lab.config(self.namespace))
        self.env = {**lab.environment(folder, kubeconfig), "LASTAPPLIED_TRACEBACK": "1"}

    def write(self, name, *contents):
        """A file of text, of bytes, or of objects as JSON documents. Returns its path."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if not isinstance(contents[0], str | bytes):
            contents = ["\n".join(json.dumps(each) for each in contents)]
        path.write_bytes(contents[0].encode() if isinstance(contents[0], str) else contents[0])
        return path

    def script(self, name, body):
        path = self.write(name, f"#!/bin/sh\n{body}\n")
        path.chmod(0o755)
        return path

    def start(self, *command, env=None, **streams):
        """Starts a real executable."""
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **streams}
        return subprocess.Popen(
            list(map(str, command)), env=self._environment(env), cwd=self.folder, **streams
        )

    def _environment(self, more):
        return {name: str(value) for name, value in {**self.env, **(more or {})}.items()}

    def _may_fork(self, env):
        """A fork is of this checkout, and is too late for what Python reads as it starts."""
        is_checkout = shutil.which(PLUGIN, path=env["PATH"]) == _EXECUTABLE
        is_for_python = any(name.startswith(("PYTHON", "LC_")) for name in env)
        return self.forks and is_checkout and env["LANG"] == "C.UTF-8" and not is_for_python

    def shell(self, *command, code=0, stdin="", env=None):
        """Runs a program and checks its exit code, unless `code` is None."""
        data, env = stdin.encode() if isinstance(stdin, str) else stdin, self._environment(env)
        if command[0] == PLUGIN and self._may_fork(env):
            status, out, err = run_forked(list(map(str, command[1:])), env, self.folder, data, 300)
        else:
            with self.start(*command, env=env, stdin=subprocess.PIPE) as process:
                try:
                    out, err = process.communicate(data, timeout=300)
                finally:
                    process.kill()
            status = process.returncode
        run = Run(status, out.decode(), err.decode())
        assert "Traceback" not in run.err and "internal error" not in run.err, run.err
        assert code in (None, run.code), f"exit {run.code}\n{run.out[-3000:]}\n{run.err[-3000:]}"
        return run

    def run(self, *arguments, **options):
        """The plugin, through its real entry point."""
        return self.shell(PLUGIN, *arguments, **options)

    def kubectl(self, *arguments, **options):
        return self.shell("kubectl", *arguments, **options)

    def apply(self, objects, *flags, **options):
        """Applies one object, a list of them, or YAML text."""
        return self.run("apply", "-f", self.file(objects), *flags, **options)

    def file(self, objects):
        return self.write("input.yaml", *(objects if isinstance(objects, list) else [objects])).name

    def live(self, name, *flags):
        """The object, or None. `-n NAME` is understood here, and all else is left to kubectl."""
        kind, _, short = name.partition("/")
        if short and (len(flags) == 0 or (len(flags) == 2 and flags[0] == "-n")):
            namespace = flags[1] if flags else self.namespace
            if path := _path_of(self.lab, kind, namespace):
                return self.read(f"{path}/{urllib.parse.quote(short)}")
        flags = (*flags, "-o=json", "--show-managed-fields", "--ignore-not-found")
        return json.loads(self.kubectl("get", name, *flags).out or "null")

    def read(self, path):
        """What the server has at this path, or None."""
        try:
            return json.loads(self.lab.request("GET", path))
        except urllib.error.HTTPError as error:
            if error.code != 404:
                raise
            return None

    def last_applied(self, name, *flags):
        return json.loads(self.live(name, *flags)["metadata"]["annotations"][LAST_APPLIED])

    def version(self, name, *flags):
        return self.live(name, *flags)["metadata"]["resourceVersion"]

    def grant(self, verbs, resources, to="viewer"):
        """Rights in this namespace, for `--context viewer` or `--context other`."""
        name = f"{to}-{secrets.token_hex(3)}"
        self.kubectl("create", "role", name, f"--verb={verbs}", f"--resource={resources}")
        self.kubectl("create", "rolebinding", name, f"--role={name}", f"--user={to}")
        question = ("auth", "can-i", verbs.split(",")[0], resources.split(",")[0], f"--as={to}")
        eventually(lambda: self.kubectl(*question, code=None).code == 0)
