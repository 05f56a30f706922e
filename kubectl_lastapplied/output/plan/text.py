"""A plan for a terminal or a log."""

import textwrap

from kubectl_lastapplied.core.model.errors import Failure
from kubectl_lastapplied.output.console import counted, printable
from kubectl_lastapplied.output.field_diff import terminal_width
from kubectl_lastapplied.output.plan.content import PlanEntry, PlanFormat

_COLORS = {"+": "green", "-": "red", "!": "yellow"}
_HEAD_WIDTH = 12
_MARGIN = " " * 4


class TextPlan(PlanFormat):
    def finish(self, error: Failure | None) -> None:
        if not self.outcomes:
            return
        paint = self.console.paint
        if self._is_stat:
            blocks = ["\n".join(self._heading(entry) for entry in self._entries())]
        else:
            blocks = [self._block(group) for group in self._groups()]
        order = [line for each in self._order() for line in self._wrapped(each, "  ")]
        blocks += ["\n".join([paint("Order:", None, bold=True), *order])] if order else []
        blocks.append(
            "\n".join(line for each in self._caveats(error) for line in self._wrapped(each))
        )
        digest = "" if error else f" Digest: {self.digest}"
        blocks.append(paint(f"{self._title(error)}.", None, bold=True) + digest)
        self.console.clear_progress()
        self.console.print("\n\n".join(filter(None, blocks)))

    def _heading(self, entry: PlanEntry) -> str:
        paint, step = self.console.paint, entry.step
        tags = [counted(entry.fields, "field")] if self._is_stat and entry.fields else []
        tags += entry.tags
        head = paint(f"{step.mark} {step.word}".ljust(_HEAD_WIDTH), step.color, bold=True)
        name = paint(printable(entry.ref.described), None, bold=bool(entry.lines))
        return head + name + (paint(f"  ({', '.join(tags)})", "yellow") if tags else "")

    def _block(self, group: list[PlanEntry]) -> str:
        lines = [self._heading(entry) for entry in group]
        for line in group[0].lines:
            head = _MARGIN * (1 + line.is_detail) + ("" if line.mark == " " else f"{line.mark} ")
            color = (
                "bright_black" if line.mark == " " and line.is_detail else _COLORS.get(line.mark)
            )
            lines += [self.console.paint(each, color) for each in self._wrapped(line.text, head)]
        return "\n".join(lines)

    def _wrapped(self, text: str, head: str = "") -> list[str]:
        """In a pipe nothing is wrapped, so that a path or a value can be searched for."""
        if not self.console.is_terminal or len(head + text) <= terminal_width():
            return [head + text]
        indent = " " * (len(head) + 2 * bool(head))
        return textwrap.wrap(
            text,
            terminal_width(),
            initial_indent=head,
            subsequent_indent=indent,
            break_on_hyphens=False,
        )
