"""What we do to the libraries we use, and what we need of them. Each case has its own process."""

import ast
import os
import re
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
OURS = "from kubectl_lastapplied.cluster.http import official_client as ours"


def python(*lines, arguments=(), **environment):
    command = [sys.executable, "-c", "\n".join(lines), *arguments]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)


def test_the_two_classes_come_without_the_rest_of_the_client():
    run = python(
        OURS, "import sys", "ours.RESTClientObject(ours.Configuration())", "print(*sys.modules)"
    )
    loaded = set(run.stdout.split())
    assert "kubernetes.client.rest" in loaded, run.stderr
    assert not loaded & {"kubernetes.config", "kubernetes.watch", "pydantic", "requests"}


@pytest.mark.parametrize(
    "use",
    [
        "from kubernetes import watch; assert watch.Watch()",
        "import kubernetes.config; assert kubernetes.config.load_kube_config",
        "from kubernetes.dynamic import DynamicClient",
        "from kubernetes.client import ApiClient, V1Pod; assert V1Pod(kind='Pod').kind == 'Pod'",
        "from kubernetes.utils import parse_quantity; assert parse_quantity('1Ki') == 1024",
        "import kubernetes; assert not hasattr(kubernetes.client, 'Nothing')",
    ],
)
def test_the_rest_of_the_client_loads_on_first_use(use):
    run = python(
        OURS,
        use,
        "import kubernetes",
        "assert kubernetes.__version__ and kubernetes.stream.stream",
        "assert callable(kubernetes.utils.create_from_yaml)",
        "assert type(kubernetes.client.ApiClient().configuration) is ours.Configuration",
    )
    assert (run.returncode, run.stderr) == (0, "")


def test_a_client_that_is_already_imported_is_left_alone():
    run = python(
        "import sys, kubernetes",
        OURS,
        "assert sys.modules['kubernetes'] is kubernetes",
        "assert kubernetes.client.Configuration is ours.Configuration",
    )
    assert (run.returncode, run.stderr) == (0, "")


@pytest.mark.parametrize(("verb", "code"), [("apply", 1), ("diff", 2)])
def test_a_missing_libyaml_is_one_clear_line(verb, code, tmp_path):
    path = tmp_path / "any.yaml"
    path.write_text("kind: Config\n")
    run = python(
        "import sys; sys.modules['yaml._yaml'] = None",
        "from kubectl_lastapplied.__main__ import main; main()",
        arguments=[verb, "-f", path],
        KUBECONFIG=str(path),
    )
    assert run.returncode == code
    assert re.fullmatch("error: PyYAML is installed without libyaml; .*\n", run.stderr)


def test_exactly_the_imported_libraries_are_declared():
    imported = set()
    for path in (ROOT / "kubectl_lastapplied").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                imported.add(node.module.partition(".")[0])
    owners = packages_distributions()
    libraries = imported - sys.stdlib_module_names - {"kubectl_lastapplied"}
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    assert {owners[name][0] for name in libraries} == {re.split("[<>=]", d)[0] for d in declared}
