"""Which objects a command line asks for. Usage errors are found here, before any request."""

from dataclasses import dataclass, field
from typing import Protocol, TypeVar

from kubectl_lastapplied.core.config.manifests import Manifest
from kubectl_lastapplied.core.listener import Listener
from kubectl_lastapplied.core.model.errors import Code, Failure, UsageError
from kubectl_lastapplied.core.model.label_selector import Selector
from kubectl_lastapplied.core.model.ref import Ref, is_valid_name
from kubectl_lastapplied.local import sources
from kubectl_lastapplied.local.sources import Inputs


class _HasRef(Protocol):
    @property
    def ref(self) -> Ref: ...


_Member = TypeVar("_Member", bound=_HasRef)


@dataclass(frozen=True)
class Query:
    arguments: tuple[str, ...] = ()
    inputs: Inputs = field(default_factory=Inputs)
    selector: str | None = None
    everything: bool = False
    all_namespaces: bool = False
    prunes: bool = False
    applyset: Ref | None = None
    """The parent of the set whose members are meant."""
    only: str | None = None
    """The one object of the files that is meant, as KIND/NAME or KIND.GROUP/NAME."""

    def __post_init__(self) -> None:
        Selector.parse(self.selector or "")
        if self.selector and self.everything:
            raise UsageError("-l and --all exclude each other")
        if self.inputs and (self.arguments or self.all_namespaces):
            raise UsageError("with -f or -k, the files name the objects; give no TYPE, NAME or -A")
        if self.applyset and (self.inputs or self.arguments or self.asks_for_many):
            raise UsageError(
                "--applyset selects the members; give no TYPE, -f, -k, -l, --all or -A"
            )
        if self.only is not None and not ((self.inputs or self.applyset) and "/" in self.only):
            raise UsageError(
                "--only takes KIND/NAME, and picks that object out of -f or -k, or of --applyset"
            )
        if self.arguments and not self.types:
            raise UsageError("the TYPE is empty")
        if self.names and self.asks_for_many:
            raise UsageError("a NAME cannot be used with -l, --all or -A")

    @property
    def asks_for_many(self) -> bool:
        return bool(self.selector or self.everything or self.all_namespaces)

    @property
    def types(self) -> list[str]:
        return list(filter(None, self.arguments[0].split(","))) if self.arguments else []

    @property
    def names(self) -> list[tuple[str, str]]:
        """Pairs of type and name."""
        if not any("/" in argument for argument in self.arguments):
            pairs = [(kind, name) for kind in self.types for name in self.arguments[1:]]
        else:
            pairs = [(word.partition("/")[0], word.partition("/")[2]) for word in self.arguments]
        if not all(kind and is_valid_name(name) for kind, name in pairs):
            raise UsageError("name objects as TYPE/NAME... or as TYPE NAME...")
        return pairs

    def require_objects(self) -> None:
        if self.applyset:
            return
        if not self.inputs and not self.arguments:
            raise UsageError("name the objects: TYPE/NAME, TYPE with -l or --all, or -f FILE")
        if not self.inputs and not self.names and not self.asks_for_many:
            raise UsageError(f"add a NAME, -l, --all or -A after {self.arguments[0]}")

    def require_files(self) -> None:
        if not self.inputs:
            raise UsageError("give the manifests with -f FILE or -k DIRECTORY")

    def manifests(self, listener: Listener, namespace: str | None = None) -> list[Manifest]:
        """Everything in the input, whatever the selector says, or the object of --only."""
        found = sources.load(self.inputs, listener.warn, prunes=self.prunes) if self.inputs else []
        if self.only is None or self.applyset:
            return found
        if found := [each for each in found if self._is_only(Ref.of(each.value), namespace)]:
            return found
        place = f" in namespace {namespace}" if namespace else ""
        hint = "--only takes the kind as the file has it, and no short name"
        raise Failure(Code.NO_OBJECTS, f"the input has no {self.only}{place}; {hint}")

    def among(self, members: list[_Member]) -> list[_Member]:
        """Returns a set's members, or the one of --only."""
        found = [each for each in members if self.only is None or self._is_only(each.ref, None)]
        if members and not found:
            raise Failure(Code.NO_OBJECTS, f"the set has no {self.only}")
        return found

    def _is_only(self, ref: Ref, namespace: str | None) -> bool:
        kind, _, name = str(self.only).partition("/")
        is_named = f"{kind.lower()}/{name}" in (ref.label, f"{ref.kind.lower()}/{ref.name}")
        return is_named and (not namespace or ref.namespace in ("", namespace))

    def selected(self, manifests: list[Manifest], listener: Listener) -> list[Manifest]:
        """The manifests that -l chooses. A note counts the others, which are easily overlooked."""
        if not self.selector:
            return manifests
        selector = Selector.parse(self.selector)
        chosen = [manifest for manifest in manifests if selector.matches(manifest.value)]
        if manifests and not chosen:
            raise Failure(Code.NO_OBJECTS, f"no object in the input matches -l {self.selector}")
        if skipped := [Ref.of(m.value).label for m in manifests if not selector.matches(m.value)]:
            named = ", ".join(skipped[:3]) + (", …" if skipped[3:] else "")
            listener.note(f"-l leaves out {len(skipped)} of {len(manifests)} objects: {named}")
        return chosen
