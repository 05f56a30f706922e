"""Input past each limit, and a word from its refusal."""

HEAD = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n"
MIB = 1024 * 1024


def _doubling(levels, seed="x"):
    lines = [f"l{n}: &l{n} [*l{n - 1}, *l{n - 1}]\n" for n in range(1, levels + 1)]
    return f"{HEAD}l0: &l0 {seed}\n{''.join(lines)}"


def _alias_chain(levels):
    return f"{HEAD}l0: &l0 x\n" + "".join(f"l{n + 1}: &l{n + 1} [*l{n}]\n" for n in range(levels))


PAST_A_LIMIT = {
    "file size": (lambda: "#" * (64 * MIB + 1), "64 MiB"),
    "document size": (lambda: f"{HEAD}x: {'a' * 8 * MIB}", "8 MiB"),
    "blank lines": (lambda: HEAD + "\n" * 60 * MIB, "8 MiB"),
    "documents": (lambda: "#\n---\n" * 10 * MIB, "100,000 documents"),
    "flow nesting": (lambda: f"{HEAD}x: {'[' * MIB}", "100 levels"),
    "block nesting": (lambda: f"{HEAD}x:\n{'- ' * MIB}", "100 levels"),
    "JSON nesting": (lambda: '{"a":' * MIB, "100 levels"),
    "alias nesting": (lambda: _alias_chain(100), "100 levels"),
    "values": (lambda: f"{HEAD}x: [{'1,' * MIB}]", "values in one document"),
    "lists": (lambda: f"{HEAD}x: [{'[],' * MIB}]", "values in one document"),
    "anchors": (lambda: f"{HEAD}x: [{'&a 1.5,' * MIB}]", "values in one document"),
    "repeated keys": (lambda: HEAD + "a: 1\n" * MIB, "values in one document"),
    "JSON values": (lambda: '{"a":[' + "{}," * 20 * MIB + "1]}", "commas and brackets"),
    "aliased values": (lambda: _doubling(60), "values in one document"),
    "aliased text": (lambda: _doubling(10, "x" * MIB), "aliases expand the document"),
    "aliases across documents": (lambda: f"{_doubling(15)}---\n" * 1000, "aliases expand the file"),
}
