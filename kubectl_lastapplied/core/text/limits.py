"""Limits on input. An API server takes about 3 MiB an object, so real manifests are far below."""

MAX_SOURCE_BYTES = 64 * 1024 * 1024
MAX_UNDO_FILE_BYTES = 1024 * 1024 * 1024
MAX_DOCUMENT_CHARACTERS = 8 * 1024 * 1024
MAX_DEPTH = 100
MAX_VALUES = 300_000
"""In one YAML document, counting keys and anchors too, and an alias as all that it stands for."""
MAX_DOCUMENTS = 100_000
MAX_ALIASED_VALUES = 2_000_000
"""In one file, or a thousand small documents could each expand to just under their own limit."""
MAX_JSON_MARKS = 5_000_000
"""Commas and opening brackets in one file: a bound on its values that needs no parsing."""
MAX_WARNINGS = 100

TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep, which is the limit"


class TextError(ValueError):
    """A problem at an offset into the text being read."""

    def __init__(self, cause: str, offset: int = 0) -> None:
        super().__init__(cause)
        self.cause = cause
        self.offset = offset
