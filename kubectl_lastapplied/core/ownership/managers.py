"""Reading managedFields: who wrote a field, and when."""

import json
from functools import cached_property
from typing import NamedTuple

from kubectl_lastapplied.core.config.annotation import LAST_APPLIED
from kubectl_lastapplied.core.model.fields import children, item_identity
from kubectl_lastapplied.core.model.paths import Item, Path, PathStep
from kubectl_lastapplied.core.model.ref import SECRET
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.values import MISSING, Json, Object, as_list, as_map, dig, same

CLIENT_SIDE_MANAGER = "kubectl-client-side-apply"
SERVER_SIDE_MANAGER = "kubectl"

# These own an object's defaults as well as what was typed, so their fields are no one's change.
_CREATORS = ("kubectl-create", "kubectl-run", "kubectl-expose", "kubectl-autoscale")
_APPLIERS = (
    *(CLIENT_SIDE_MANAGER, "kubectl-last-applied", "before-first-apply"),
    # It writes our annotations on an ApplySet's parent.
    "kubectl-lastapplied-lock",
)
_KUBERNETES = (
    "api-priority-and-fairness-config-consumer-v1",
    "api-priority-and-fairness-config-producer-v1",
    "cloud-controller-manager",
    "clusterrole-aggregation-controller",
    "kube-apiserver",
    "kube-controller-manager",
    "kube-scheduler",
    "kubelet",
    # Distributions that run all of those as one program.
    "k3s",
    "kubelite",
)
_OTHER_HAND_TOOLS = ("oc", "k9s", "curl", "dashboard", "headlamp", "Mozilla", "node-fetch")

# The names that a script gets if it does not choose one: its client library's User-Agent.
_CLIENT_LIBRARIES = frozenset(
    {
        *("OpenAPI-Generator", "Swagger-Codegen", "Python-urllib", "python-urllib3", "Python"),
        *("python-requests", "python-httpx", "pykube-ng", "kr8s", "lightkube", "Go-http-client"),
        *("Kubernetes Java Client", "fabric8-kubernetes-client", "fabric8", "okhttp"),
        *("KubernetesClient", "node", "undici", "axios", "unknown", "Ruby", "rest-client"),
        *("Wget", "HTTPie", "PostmanRuntime"),
    }
)


class Manager(NamedTuple):
    """One entry of managedFields."""

    entry: Object

    @property
    def name(self) -> str:
        return str(self.entry.get("manager", ""))

    @property
    def time(self) -> str | None:
        return self.entry.get("time")

    @property
    def fields(self) -> Object:
        return as_map(self.entry.get("fieldsV1"))

    @property
    def subresource(self) -> str | None:
        return self.entry.get("subresource")

    @property
    def is_server_side(self) -> bool:
        return self.entry.get("operation") == "Apply" and not self.subresource

    @property
    def identity(self) -> tuple[object, ...]:
        """The server keeps an entry for each API version that a manager has updated in."""
        version = self.is_server_side or self.entry.get("apiVersion")
        return self.name, self.is_server_side, self.subresource, version

    @property
    def is_creator(self) -> bool:
        return self.name in _CREATORS

    @property
    def is_declarative(self) -> bool:
        """It wrote the object from a file, as opposed to changing it afterwards."""
        by_kubectl = self.is_server_side and self.name == SERVER_SIDE_MANAGER
        return by_kubectl or self.is_creator or self.name in _APPLIERS

    @property
    def is_hand_tool(self) -> bool:
        is_tool = self.name.startswith("kubectl") or self.name in _OTHER_HAND_TOOLS
        return is_tool and not self.is_declarative and self.subresource != "status"

    @property
    def is_person(self) -> bool:
        """Whether it is a tool that people use by hand, or a script that has no name of its own."""
        return self.is_hand_tool or self.name in _CLIENT_LIBRARIES

    @property
    def is_kubernetes(self) -> bool:
        return self.name in _KUBERNETES

    def is_applier(self, name: str | None = None) -> bool:
        """Whether it is kubectl's apply or create, the manager `name`, or another that applies."""
        is_named = self.name == name and not self.subresource
        return self.is_declarative or is_named or self.keeps_the_annotation

    @property
    def keeps_the_annotation(self) -> bool:
        """It applies files under a name of its own, as with --field-manager."""
        return not self.is_hand_tool and self.owns("metadata", "annotations", LAST_APPLIED)

    def owns(self, *names: str) -> bool:
        return dig(self.fields, *(f"f:{name}" for name in names)) is not None


def managers_of(live: Object) -> list[Manager]:
    return [Manager(entry) for entry in as_list(dig(live, "metadata", "managedFields"))]


def owned_by(name: str, live: Object) -> Object:
    return next((m.fields for m in managers_of(live) if m.is_server_side and m.name == name), {})


def annotation_keeper(live: Object) -> Manager | None:
    """Finds the server-side manager that applied the annotation along with the object."""
    # kubectl parks a client-side annotation under a server-side manager of its own.
    managers = (m for m in managers_of(live) if m.is_server_side and m.name not in _APPLIERS)
    return next((each for each in managers if each.keeps_the_annotation), None)


def may_record(name: str, live: Object) -> bool:
    """Whether server-side manager `name` may write the annotation, which holds only one record.

    The server itself keeps the annotation current for the manager `kubectl`.
    """
    if keeper := annotation_keeper(live):
        return keeper.name == name
    return name == SERVER_SIDE_MANAGER or not owned_by(SERVER_SIDE_MANAGER, live)


def key_for(item: Json, schema: Schema) -> str:
    """How fieldsV1 names an item of a merged list."""
    if not schema.item_keys:
        return f"v:{json.dumps(item)}"
    keys = {key: as_map(item).get(key, schema.items.field(key).default) for key in schema.item_keys}
    return "k:" + json.dumps(keys, sort_keys=True, separators=(",", ":"))


def step_for(key: str, value: Json, schema: Schema) -> PathStep | None:
    """The step into `value` that a key of fieldsV1 stands for."""
    kind, _, text = key.partition(":")
    if kind == "f":
        return text
    if kind == "k":
        return item_identity(json.loads(text), schema)
    if kind == "v":
        member = json.loads(text)
        return next((i for i, item in enumerate(as_list(value)) if same(item, member)), None)
    return None


def child_for(key: str, value: Json, schema: Schema) -> tuple[Json, Schema]:
    step = step_for(key, value, schema)
    if step is None:
        return MISSING, schema
    return children(value, schema).get(step, MISSING), schema.below(step)


def _as_owned(step: PathStep) -> PathStep:
    """Items that repeat their keys are owned together, as one whole value."""
    return Item(step.keys) if isinstance(step, Item) and step.occurrence else step


class Owners:
    """Looks up the managers of a live object's fields."""

    def __init__(self, live: Object, schema: Schema) -> None:
        self.live = live
        self._schema = schema
        self._keys: dict[int, dict[PathStep | None, str]] = {}

    @cached_property
    def managers(self) -> list[Manager]:
        """Latest writer first."""
        return sorted(managers_of(self.live), key=lambda each: each.time or "", reverse=True)

    def of(self, path: Path) -> list[Manager]:
        """Who owns the field or part of it; failing that, an indivisible value around it."""
        # A server-side apply of `stringData` sets a value, and leaves it its old owner.
        is_value = len(path) == 2 and path[0] == "data" and self.live.get("kind") == SECRET[1]
        if is_value and (writers := self.naming(("stringData", path[1]))):
            return [m for m in self.managers if m in writers or m in self.naming(path)]
        reached = [(manager, *self._follow(manager, path)) for manager in self.managers]
        exact = [manager for manager, depth, _ in reached if depth == len(path)]
        if exact:
            return exact
        deepest = max((depth for _, depth, _ in reached), default=0)
        return [manager for manager, depth, below in reached if 0 < depth == deepest and not below]

    def naming(self, path: Path) -> list[Manager]:
        """Whose entries name this very field, even if the object does not have it."""
        return [each for each in self.managers if self._follow(each, path)[0] == len(path)]

    def added(self, path: Path, manager: Manager) -> bool:
        """Whether the manager brought this map or item into being, not just a field inside it."""
        _, below = self._follow(manager, path)
        return not below or "." in below

    def _follow(self, manager: Manager, path: Path) -> tuple[int, Object]:
        fields, schema = manager.fields, self._schema
        value: Json = self.live
        for depth, step in enumerate(path):
            if isinstance(step, str):
                key: str | None = f"f:{step}"
            else:
                key = self._keys_by_step(fields, value, schema).get(_as_owned(step))
            if key is None or key not in fields:
                return depth, fields
            fields, value = fields[key], children(value, schema).get(step)
            schema = schema.below(step)
        return len(path), fields

    def _keys_by_step(
        self, fields: Object, value: Json, schema: Schema
    ) -> dict[PathStep | None, str]:
        """Reads a list's keys once, however many of its items are asked about."""
        if fields and id(fields) not in self._keys:
            self._keys[id(fields)] = {step_for(key, value, schema): key for key in fields}
        return self._keys[id(fields)] if fields else {}


def owned_part(value: Json, fields: Object, schema: Schema) -> Json:
    """The part of a live value that a fieldsV1 tree names."""
    if not isinstance(value, dict | list):
        return value
    if not fields:
        # A leaf is an indivisible value, or else an empty map that others have since filled.
        is_divisible = isinstance(value, dict) and not schema.is_atomic_map
        return {} if is_divisible and (schema.properties or schema.is_typed_map) else value
    named = {step_for(key, value, schema): below for key, below in fields.items()}
    part = {
        step: owned_part(child, below, schema.below(step)) if below or type(step) is str else child
        for step, child in children(value, schema).items()
        if (below := named.get(_as_owned(step))) is not None
    }
    return part if isinstance(value, dict) else list(part.values())
