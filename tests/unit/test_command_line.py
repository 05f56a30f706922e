"""Flags, help and usage errors, none of which needs a cluster."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from dev import reference
from kubectl_lastapplied import __version__
from kubectl_lastapplied.cli import help
from kubectl_lastapplied.cli.app import dispatch
from kubectl_lastapplied.cli.invocation import Invocation
from kubectl_lastapplied.cli.kubectl_syntax import Words, seconds
from kubectl_lastapplied.cli.verbs.table import VERBS
from kubectl_lastapplied.core.model.errors import UsageError
from kubectl_lastapplied.core.plan.options import DryRun

COMMANDS = {name: verb.flags for name, verb in VERBS.items()}


@pytest.fixture(autouse=True)
def no_cluster(monkeypatch, tmp_path):
    """A kubeconfig that cannot be read ends any run before it connects."""
    (tmp_path / "kubeconfig").write_text("[")
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "kubeconfig"))


def read(line):
    name, *rest = shlex.split(line)
    words = Words(COMMANDS[name], rest)
    assert words.faults == [] and not words.asks_for_help
    return words.converted(), words.names


@pytest.mark.parametrize(
    ("line", "values", "names"),
    [
        ("view -o json", {"output": "json"}, []),
        ("view -o=json cm/a", {"output": "json"}, ["cm/a"]),
        ("view cm -ojson a", {"output": "json"}, ["cm", "a"]),
        ("view -o yaml --output=json", {"output": "json"}, []),
        ("view -nfoo -v6", {"namespace": "foo", "verbosity": 6}, []),
        ("view -n ''", {"namespace": ""}, []),
        ("view -lapp=web", {"selector": "app=web"}, []),
        ("view -Al=app==web", {"all_namespaces": True, "selector": "app==web"}, []),
        ("view -A=false", {"all_namespaces": False}, []),
        ("view --token -h", {"token": "-h"}, []),
        ("view -- -h --all", {}, ["-h", "--all"]),
        ("apply -Rf dir", {"recursive": True, "filename": ["dir"]}, []),
        ("apply -Rf=dir -f- -f -", {"recursive": True, "filename": ["dir", "-", "-"]}, []),
        ("apply --overwrite=False", {"overwrite": False}, []),
        ("apply --force --force=0", {"force": False}, []),
        ("apply --dry-run -f a", {"dry_run": DryRun.CLIENT, "filename": ["a"]}, []),
        ("apply --dry-run=server", {"dry_run": DryRun.SERVER}, []),
        ("apply --dry-run=true", {"dry_run": DryRun.CLIENT}, []),
        ("apply --dry-run=false", {"dry_run": DryRun.NONE}, []),
        ("apply --validate --cascade", {"validate": "strict", "cascade": "background"}, []),
        ("apply --validate=false --cascade=false", {"validate": "ignore", "cascade": "orphan"}, []),
        ("apply --fail-when-unchanged", {"fail_when_unchanged": 2}, []),
        ("apply --fail-when-unchanged=125", {"fail_when_unchanged": 125}, []),
    ],
)
def test_forms_of_flags(line, values, names):
    assert read(line) == (values, names)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("aply", "unknown command aply (did you mean apply?); see kubectl lastapplied --help"),
        ("-n x view", "the command comes first"),
        ("view --tokn=hunter2", "unknown flag --tokn (did you mean --token?); see kubectl"),
        ("view -Axhunter2", "unknown flag -x; see kubectl lastapplied view --help"),
        ("view -o", "-o needs a value"),
        ("view -o wide", '--output is one of yaml, json, not "wide"'),
        ("view --all=maybe", "--all is true or false"),
        ("view --concurrency=0", "--concurrency is a number from 1 to 256"),
        ("view -v ²", "--v is a number"),
        ("forget cm/a", "forget needs --field"),
        ("apply -f a --dry-run=", "--dry-run is one of none, client, server"),
        ("apply -f a --dry-run server", "a value for --dry-run goes after ="),
        ("apply -f a b", 'unexpected argument "b"'),
        ("apply -f a --fail-when-unchanged=1", "is a number from 2 to 125"),
        ("apply -f a --timeout soon", "--timeout takes a duration"),
    ],
)
def test_usage_errors(line, message):
    with pytest.raises(UsageError) as raised:
        dispatch(line.split(), Invocation())
    assert message in raised.value.message
    assert "hunter2" not in raised.value.message


def test_durations():
    texts = ["0", "90", "1.5s", "500ms", "1h2m3s"]
    assert [seconds("--timeout", text) for text in texts] == [0, 90, 1.5, 0.5, 3723]


@pytest.mark.parametrize("name", VERBS)
def test_help_is_whole_in_80_columns_and_its_examples_parse(name, capsys):
    assert dispatch([name, "--no-such-flag", "-h"], Invocation()) == 0
    text = capsys.readouterr().out

    assert max(map(len, text.splitlines())) <= 80
    assert text.replace("\n", "").isprintable()
    assert f"Usage:\n  kubectl lastapplied {name} " in text
    assert ("TYPE/NAME" in text) == (VERBS[name].takes_names and name not in ("undo", "adopt"))
    assert dispatch(["options"], Invocation()) == 0
    shared = capsys.readouterr().out
    assert "--kubeconfig" not in text
    assert ("lastapplied options" in text) == (name != "completion")
    for option in COMMANDS[name]:
        part = shared if option.section in ("Connection", "Messages") else text
        assert re.search(rf"^  (-\w,|   ) {option.names[0]}[ =\[]", part, re.MULTILINE)
    examples = text.split("Examples:\n")[1].split("\n\n")[0].splitlines()
    assert len(examples) >= 2
    for example in examples:
        read(example.removeprefix("  kubectl lastapplied "))


@pytest.mark.parametrize("arguments", [[], ["-h"], ["--help"], ["help"]])
def test_the_overview_names_every_command(arguments, capsys):
    assert dispatch(arguments, Invocation()) == 0
    text = capsys.readouterr().out
    assert text == help.overview() + "\n" and max(map(len, text.splitlines())) <= 80
    assert all(f"\n  {name} " in text for name in VERBS)


def test_the_command_reference_is_current():
    assert reference.PAGE.read_text() == reference.page(), "run `make reference`"


@pytest.mark.parametrize(
    ("line", "code", "expected"),
    [
        ("--version", 0, f"kubectl-lastapplied {__version__}\n"),
        ("--help", 0, "Commands:"),
        ("audit --help", 0, "Objects:"),
        ("options", 0, "Connection:"),
        ("apply --concurrency=4 --dry-run", 1, "error: give the manifests"),
        ("diff -o wide", 2, "error: --output is one of"),
        ("apply --bad -oreport", 1, '"kind": "Report"'),
        ("__complete apply --dry", 0, "--dry-run\t"),
        ("__complete apply --dry-run=s", 0, "server\n:4"),
    ],
)
def test_nothing_slow_is_imported_before_a_cluster_is_needed(line, code, expected, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    program = Path(sys.executable).with_name("kubectl-lastapplied")
    run = subprocess.run([program, *line.split()], capture_output=True, text=True)

    assert run.returncode == code and expected in run.stdout + run.stderr
    imported = set(re.findall(r"^import time:.*\| +(\w+)", run.stderr, re.MULTILINE))
    assert "typer" in imported
    assert not imported & {"kubernetes", "urllib3", "pydantic", "rich", "ruamel"}
