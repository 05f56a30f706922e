"""Repeating an edit of one text in a similar one, line by line."""

import difflib


def repeated_in(text: str, shown: str, saved: str) -> str | None:
    """`text` with the change from `shown` to `saved`, or None if it lacks a line that changed.

    Only `text` may have CRLF line ends, or no final newline. It keeps both.
    """
    closed = text if text.endswith("\n") else text + _newline(text[: text.rfind("\n") + 1])
    lines = [line + "\n" for line in _lines(closed)]
    was, now = _lines(shown), _lines(saved)
    place = {-1: -1, len(was): len(lines)}
    bare = [line.removesuffix("\n").removesuffix("\r") for line in lines]
    for i, j, size in difflib.SequenceMatcher(None, was, bare).get_matching_blocks():
        place.update((i + n, j + n) for n in range(size))
    for tag, i1, i2, j1, j2 in reversed(difflib.SequenceMatcher(None, was, now).get_opcodes()):
        if tag == "equal":
            continue
        # An insertion needs both of its neighbours, or it could land on the wrong side of a line.
        needed = range(i1, i2) if i2 > i1 else range(i1 - 1, i1 + 1)
        shifts = {place[i] - i if i in place else None for i in needed}
        if len(shifts) > 1 or (shift := shifts.pop()) is None:
            return None
        newline = _newline(lines[min(i1 + shift, len(lines) - 1)])
        lines[i1 + shift : i2 + shift] = [line + newline for line in now[j1:j2]]
    result = "".join(lines)
    return result if closed is text else result.removesuffix("\n").removesuffix("\r")


def with_line_ends_of(text: str, changed: str) -> str:
    """Gives each line that `changed` keeps its own end again, where `text` mixes LF and CRLF."""
    if text.count("\r\n") in (0, text.count("\n")):
        return changed
    return repeated_in(text, *(each.replace("\r\n", "\n") for each in (text, changed))) or changed


def _newline(line: str) -> str:
    return "\r\n" if line.endswith("\r\n") else "\n"


def _lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n")
