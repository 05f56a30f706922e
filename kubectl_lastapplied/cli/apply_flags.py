"""The flags that say how objects are applied and waited for, which several commands share."""

import json
from dataclasses import replace
from typing import Annotated, Literal, NamedTuple

from kubectl_lastapplied.cli.flags import KeepComments, ReadyWhenFlag, Text, Texts, flag
from kubectl_lastapplied.cli.kubectl_syntax import comma_separated, seconds
from kubectl_lastapplied.core.config.applyset_parent import parent_named
from kubectl_lastapplied.core.model.errors import UsageError
from kubectl_lastapplied.core.model.ref import GroupKind, group_of
from kubectl_lastapplied.core.plan.options import ApplyOptions, RunOptions, WriteOptions, parse_kind
from kubectl_lastapplied.core.readiness.options import ReadyWhen, WaitOptions
from kubectl_lastapplied.targets.query import Query

_FOREVER = 7 * 24 * 3600


Logs = Annotated[
    bool, flag("--logs", "Print the logs of hooks, and of containers that are not ready.")
]
EarlyPostHooks = Annotated[
    bool, flag("--early-post-hooks", "Start Helm's post hooks before the wait, not after it.")
]


class WaitFlags(NamedTuple):
    wait: Annotated[
        bool, flag("--wait", "Wait until objects are ready and deletions have finished.")
    ] = False
    ready_when: ReadyWhenFlag = None
    timeout: Annotated[
        Text,
        flag(
            "--timeout",
            "Limit each wait. The default is 5m for readiness or a lock, "
            "and 60s for a deletion or a new CRD.",
            "TIME",
        ),
    ] = None
    logs: Logs = False

    def options(self, write: WriteOptions, *, is_implied: bool = False) -> RunOptions:
        tests = tuple(map(ReadyWhen.parse, self.ready_when or ()))
        if tests and not (self.wait or is_implied):
            raise UsageError("--ready-when needs --wait")
        return RunOptions(
            replace(write, timeout=self._seconds(WriteOptions.timeout)),
            wait=WaitOptions(self._seconds(WaitOptions().timeout), tests, self.logs),
            waits=self.wait or is_implied,
        )

    def _seconds(self, default: float) -> float:
        return default if self.timeout is None else seconds("--timeout", self.timeout) or _FOREVER


Force = Annotated[
    bool, flag("--force", "Delete and recreate an object if the server refuses its update.")
]
Cascade = Annotated[
    Literal["background", "foreground", "orphan"] | None,
    flag(
        "--cascade",
        "What happens to dependents: background, foreground or orphan. "
        "The first two allow deleting an object's PVCs with it.",
        "MODE",
    ),
]
ForceConflicts = Annotated[
    bool, flag("--force-conflicts", "Server-side: take over other managers' fields.")
]
KeepDrift = Annotated[
    bool, flag("--keep-drift", "Keep what others changed, unless the file changes it too.")
]
NoHooks = Annotated[bool, flag("--no-hooks", "Leave out Helm's and Argo CD's hooks.")]
ChangeCause = Annotated[Text, flag("--change-cause", "Record this with the revision.", "TEXT")]
Allowlist = Annotated[
    Texts,
    flag(
        "--prune-allowlist",
        "Allow deleting this kind though it may hold data, such as core/v1/Namespace.",
        "KIND",
    ),
]
_LONGEST_CAUSE = 1000


def checked_cause(text: Text) -> Text:
    """Shortens a long cause, such as a commit message, since all share one annotation."""
    while text and len(json.dumps(text)) > _LONGEST_CAUSE:
        text = text[: min(len(text), _LONGEST_CAUSE) - 10] + "…"
    return text or None


class ApplyFlags(NamedTuple):
    force: Force = False
    cascade: Cascade = None
    no_fallback: Annotated[
        bool,
        flag(
            "--no-fallback",
            "Turn off three fallbacks: PUT after a refused patch, the removal of an "
            "incompatible live field, and the switch to server-side apply.",
        ),
    ] = False
    server_side: Annotated[bool, flag("--server-side", "Let the server merge.")] = False
    save_config: Annotated[
        bool, flag("--save-config", "With --server-side: write no last-applied annotation.")
    ] = True
    force_conflicts: ForceConflicts = False
    prune: Annotated[bool, flag("--prune", "Delete applied objects that the input lacks.")] = False
    prune_allowlist: Annotated[
        Texts,
        flag(
            "--prune-allowlist",
            "Allow deleting this kind though it may hold data, such as core/v1/Namespace. "
            "With -l or --all, prune only the kinds given.",
            "KIND",
        ),
    ] = None
    overwrite: Annotated[
        bool, flag("--overwrite", "Fail rather than overwrite a field that others changed.")
    ] = True
    keep_drift: KeepDrift = False
    validate: Annotated[
        Literal["strict", "warn", "ignore"],
        flag("--validate", "Unknown fields: strict, warn or ignore.", "MODE"),
    ] = "strict"
    keep_comments: KeepComments = False
    applyset: Annotated[
        Text,
        flag(
            "--applyset",
            "Put the objects in this ApplySet, NAME or configmap/NAME. "
            "Without --prune, its other members stay as they are.",
            "NAME",
        ),
    ] = None
    create_namespace: Annotated[
        bool, flag("--create-namespace", "Create the run's namespace if it is missing.")
    ] = False
    preflight: Annotated[
        bool, flag("--preflight", "Dry-run first, and write nothing if any object would fail.")
    ] = False
    rollback_on_failure: Annotated[
        bool, flag("--rollback-on-failure", "Dry-run first, wait, and undo the run if it fails.")
    ] = False

    no_hooks: NoHooks = False
    early_post_hooks: EarlyPostHooks = False
    change_cause: ChangeCause = None
    history_limit: Annotated[
        int | None,
        flag("--history-limit", "Keep this many revisions of the set (10).", "N", min=0, max=100),
    ] = None

    def check(self, query: Query) -> None:
        query.require_files()
        is_by_labels = self.prune and self.applyset is None
        for is_wrong, message in [
            (
                self.force_conflicts and not self.server_side,
                "--force-conflicts needs --server-side",
            ),
            (
                not self.save_config and not self.server_side,
                "--save-config=false needs --server-side",
            ),
            (self.server_side and self.force, "--force cannot be used with --server-side"),
            (self.server_side and is_by_labels, "--prune with --server-side needs --applyset"),
            (self.prune and query.only, "--prune would delete what --only leaves out"),
            (is_by_labels and not query.asks_for_many, "--prune needs -l, --all or --applyset"),
            (self.prune_allowlist and not self.prune, "--prune-allowlist needs --prune"),
            (self.change_cause and not self.applyset, "--change-cause needs --applyset"),
            (
                self.history_limit is not None and not self.applyset,
                "--history-limit needs --applyset",
            ),
            (self.applyset and query.asks_for_many, "--applyset cannot be used with -l or --all"),
        ]:
            if is_wrong:
                raise UsageError(message)

    def options(self, base: WriteOptions, waiting: WaitFlags) -> RunOptions:
        write = replace(
            base,
            keep_comments=self.keep_comments,
            validation=self.validate.capitalize(),
            fallback=not self.no_fallback,
            overwrite=self.overwrite,
            keep_drift=self.keep_drift,
            server_side=self.server_side,
            save_config=self.save_config,
            force_conflicts=self.force_conflicts,
            force=self.force,
            cascade=self.cascade,
        )
        return replace(
            waiting.options(write, is_implied=self.rollback_on_failure),
            preflight=self.preflight or self.rollback_on_failure or self.keep_drift,
            early_post_hooks=self.early_post_hooks,
            rolls_back=self.rollback_on_failure,
            allowed=allowed_kinds(self.prune_allowlist),
        )

    def how(self, query: Query) -> ApplyOptions:
        return ApplyOptions(
            self.prune,
            query.selector,
            tuple(map(parse_kind, comma_separated(self.prune_allowlist))),
            None if self.applyset is None else parent_named(self.applyset),
            keeps_membership=query.only is not None,
            runs_hooks=not self.no_hooks,
            creates_namespace=self.create_namespace,
            change_cause=checked_cause(self.change_cause),
            history_limit=self.history_limit,
        )


def allowed_kinds(allowlist: Texts) -> frozenset[GroupKind]:
    kinds = map(parse_kind, comma_separated(allowlist))
    return frozenset((group_of(api_version), kind) for api_version, kind in kinds)
