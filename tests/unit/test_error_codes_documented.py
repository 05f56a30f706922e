"""Scripts depend on the error codes, so the manual lists exactly those that the source has."""

import re
from pathlib import Path

from kubectl_lastapplied.core.model.errors import Code

MANUAL = Path(__file__).parents[2] / "docs" / "scripting.md"


def test_the_manuals_table_has_every_code_and_no_other():
    section = MANUAL.read_text().partition("## Error codes")[2]
    first_cells = re.findall(r"(?m)^\| (`.*?) \|", section)
    assert sorted(re.findall(r"`(\w+)`", " ".join(first_cells))) == sorted(Code)
