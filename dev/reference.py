"""python -m dev.reference: writes docs/commands.md from the plugin's own help."""

from dev.lab.binaries import ROOT
from kubectl_lastapplied.cli import help
from kubectl_lastapplied.cli.verbs.table import VERBS

PAGE = ROOT / "docs" / "commands.md"
_HEAD = """# Commands

This page is generated from the help by `make reference`.

The command comes first, and then its flags. Flags take kubectl's forms: `-o json`, `-o=json`,
`-ojson`, `-Rf DIR` and `--force=false`. A flag that is shown as `--flag[=VALUE]` takes its value
only after `=`. A time is written as `30s`, `500ms` or `1h30m`.
"""


def page():
    texts = {name: help.of_command(name) for name in VERBS} | {"options": help.shared_options()}
    return _HEAD + "".join(f"\n## {name}\n\n```text\n{text}\n```\n" for name, text in texts.items())


if __name__ == "__main__":
    PAGE.write_text(page())
