"""Reading the manual, so that tests run what it says."""

import re

from dev.lab.binaries import ROOT


def section(page, heading):
    text = (ROOT / "docs" / page).read_text()
    return text.split(f"\n## {heading}\n")[1].split("\n## ")[0]


def code_block(page, heading):
    (block,) = re.findall(r"^```\w+\n(.*?)^```$", section(page, heading), re.DOTALL | re.MULTILINE)
    return block


def table(page, heading):
    """The rows that start with code, as lists of cells."""
    rows = [line for line in section(page, heading).splitlines() if line.startswith("| `")]
    return [row[2:-2].split(" | ") for row in rows]
