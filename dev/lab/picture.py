"""Draws the README's picture from the real output of the demo's three-way diff."""

import os
import pty
import subprocess
import termios
from xml.sax.saxutils import escape

from rich.console import Console
from rich.text import Text

from dev.demo import WEB, Story
from dev.lab.binaries import ROOT

_COMMAND = "kubectl lastapplied diff --three-way -f web.yaml"
_COLUMNS, _CELL, _LINE, _MARGIN = 80, 8.43, 19, 16
_TEXT = "#e6edf3"
_COLORS = {1: "#ff7b72", 2: "#7ee787", 3: "#e3b341", 5: "#d2a8ff", 6: "#79c0ff", 8: "#8b949e"}


def draw(lab):
    story = Story(lab)
    (story.folder / "web.yaml").write_text(WEB)
    story.run("kubectl lastapplied apply -f web.yaml")
    story.make_hand_changes()
    story.make_file_changes()
    lines = Text.from_ansi(f"$ {_COMMAND}\n{_on_a_terminal(story)}".rstrip()).split()
    (ROOT / "docs" / "three-way.svg").write_text(_svg(lines))


def _on_a_terminal(story):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (50, _COLUMNS))
    env = {**story.env, "TERM": "xterm"}
    subprocess.run(_COMMAND.split(), cwd=story.folder, env=env, stdout=theirs)
    return os.read(ours, 65536).decode().replace("\r\n", "\n")


def _svg(lines):
    width, height = round(_COLUMNS * _CELL) + 2 * _MARGIN, len(lines) * _LINE + 2 * _MARGIN
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        'font-family="Menlo, \'DejaVu Sans Mono\', monospace" font-size="14">',
        '<rect width="100%" height="100%" rx="8" fill="#0d1117"/>',
    ]
    for row, line in enumerate(lines, start=1):
        column = 0
        for text, style, _ in line.render(Console()):
            x = _MARGIN + (column + len(text) - len(text.lstrip())) * _CELL
            column += len(text)
            color = _COLORS.get(style.color.number, _TEXT) if style and style.color else _TEXT
            weight = ' font-weight="bold"' if style and style.bold else ""
            if text.strip():
                parts.append(
                    f'<text x="{x:.1f}" y="{_MARGIN + row * _LINE - 5}" fill="{color}"{weight} '
                    f'xml:space="preserve">{escape(text.strip())}</text>'
                )
    return "\n".join([*parts, "</svg>\n"])
