"""Limits on input. An API server takes about 3 MiB an object, so real manifests are far below."""

MAX_SOURCE_BYTES = 64 * 1024 * 1024
MAX_DOCUMENT_CHARACTERS = 8 * 1024 * 1024
MAX_DEPTH = 100
MAX_VALUES = 500_000
"""In one YAML document, counting an alias as all that it stands for."""

TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep, which is the limit"


class TextError(ValueError):
    """A problem at an offset into the text being read."""

    def __init__(self, cause: str, offset: int = 0) -> None:
        super().__init__(cause)
        self.cause = cause
        self.offset = offset
