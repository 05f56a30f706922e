"""Scripts depend on the error codes, so the manual lists every one that the source can give."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
_CODE = re.compile(r'(?:Failure|super\(\)\.__init__)\(\s*"([A-Z]\w+)",')


def test_every_code_in_the_source_is_in_the_manual():
    sources = (ROOT / "kubectl_lastapplied").rglob("*.py")
    codes = {code for file in sources for code in _CODE.findall(file.read_text())}
    documented = set(re.findall(r"`(\w+)`", (ROOT / "docs" / "scripting.md").read_text()))
    assert "Usage" in codes and codes - documented == set()
