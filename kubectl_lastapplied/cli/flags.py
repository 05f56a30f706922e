"""The flags that several commands share."""

import os
from typing import Annotated, Any, Literal, NamedTuple

from typer import Argument, Option

from kubectl_lastapplied.cli import exit_codes
from kubectl_lastapplied.cli.kubectl_syntax import comma_separated, seconds
from kubectl_lastapplied.cluster.http.kubeconfig import Connection, user_extras
from kubectl_lastapplied.core.config.applyset_parent import parent_named
from kubectl_lastapplied.core.diff.drift import DriftFilter
from kubectl_lastapplied.core.model import paths
from kubectl_lastapplied.core.model.errors import Code, Failure, UsageError
from kubectl_lastapplied.core.plan.options import DryRun, WriteOptions
from kubectl_lastapplied.local.sources import Inputs
from kubectl_lastapplied.output.console import Console
from kubectl_lastapplied.output.formats import Format, JsonList, Lines, Report, YamlStream
from kubectl_lastapplied.output.presenter import Verdict
from kubectl_lastapplied.targets.query import Query

Text = str | None
Texts = list[str] | None


def flag(
    names: str, help: str, metavar: str | None = None, panel: str | None = None, **limits: Any
) -> Any:
    return Option(
        *names.split(),
        help=help,
        metavar=metavar,
        rich_help_panel=panel,
        show_default=False,
        **limits,
    )


def _connection(names: str, help: str, metavar: str | None = None, **limits: Any) -> Any:
    return flag(names, help, metavar, "Connection", **limits)


def _objects(names: str, help: str, metavar: str | None = None) -> Any:
    return flag(names, help, metavar, "Objects")


def _messages(names: str, help: str, metavar: str | None = None) -> Any:
    return flag(names, help, metavar, "Messages")


Names = Annotated[Texts, Argument()]
AllNamespaces = Annotated[bool, _objects("--all-namespaces -A", "In every namespace.")]
MembersOf = Annotated[
    Text, _objects("--applyset", "The members of this set: NAME or configmap/NAME.", "NAME")
]
SetName = Annotated[Text, flag("--applyset", "The set: NAME or configmap/NAME.", "NAME")]
ReadyWhenFlag = Annotated[
    Texts,
    flag(
        "--ready-when",
        "Test readiness this way, as in Database:status.phase=Running.",
        "KIND:PATH=VALUE",
    ),
]
Local = Annotated[bool, flag("--local", "Read saved `kubectl get` output from -f, not a cluster.")]
KeepComments = Annotated[bool, flag("--keep-comments", "Also store the file's own comments.")]
WriteBack = Annotated[
    bool, flag("--write-back", "Make the same change in the -f file or the -k overlay.")
]
Output = Annotated[
    Literal["name", "report", "yaml", "json"] | None,
    flag("--output -o", "name, report, yaml or json.", "FORMAT"),
]
NameOrReport = Annotated[
    Literal["name", "report"] | None, flag("--output -o", "name or report.", "FORMAT")
]
LockTimeout = Annotated[Text, flag("--timeout", "Wait this long for the set's lock (5m).", "TIME")]
UndoFile = Annotated[Text, flag("--undo-file", "Record the changes here, for `undo`.", "FILE")]
FieldManager = Annotated[
    Text, flag("--field-manager", "Who the server records as the writer.", "NAME")
]


def unused_file(name: str | None) -> str | None:
    """Checks the value of --undo-file before any work is done."""
    if name == "":
        raise UsageError("--undo-file needs a name, not an empty string")
    if name and os.path.lexists(name):
        raise Failure(Code.UNDO_FILE, f"{name} exists, and an undo file is never overwritten")
    return name


class ObjectFlags(NamedTuple):
    filename: Annotated[
        Texts, _objects("--filename -f", "File, directory, glob, URL or - for stdin.", "FILE")
    ] = None
    recursive: Annotated[bool, _objects("--recursive -R", "Read subdirectories too.")] = False
    kustomize: Annotated[Text, _objects("--kustomize -k", "Build this kustomization.", "DIR")] = (
        None
    )
    selector: Annotated[Text, _objects("--selector -l", "Only with these labels.", "LABELS")] = None
    everything: Annotated[bool, _objects("--all", "Every object, whatever its labels.")] = False
    only: Annotated[
        Text, _objects("--only", "Of the files or the set, only this object.", "KIND/NAME")
    ] = None

    def query(
        self, names: Texts = None, all_namespaces: bool = False, applyset: Text = None
    ) -> Query:
        inputs = Inputs(tuple(comma_separated(self.filename)), self.recursive, self.kustomize)
        parent = None if applyset is None else parent_named(applyset)
        chosen = (self.selector, self.everything, all_namespaces)
        return Query(tuple(names or ()), inputs, *chosen, applyset=parent, only=self.only)


class IgnoreFlags(NamedTuple):
    ignore: Annotated[
        Texts, flag("--ignore", "Ignore this field. A * matches any key or list item.", "PATH")
    ] = None
    ignore_manager: Annotated[
        Texts, flag("--ignore-manager", "Leave out this manager's changes.", "NAME")
    ] = None
    all_managers: Annotated[
        bool, flag("--all-managers", "Also treat fields that operators added as drift.")
    ] = False

    def drift_filter(self) -> DriftFilter:
        patterns = tuple(map(paths.parse_pattern, self.ignore or ()))
        return DriftFilter(patterns, tuple(comma_separated(self.ignore_manager)), self.all_managers)


class WriteFlags(NamedTuple):
    dry_run: Annotated[
        DryRun, flag("--dry-run", "none, client (predict) or server (ask).", "MODE")
    ] = DryRun.NONE
    fail_when_unchanged: Annotated[
        int | None,
        flag("--fail-when-unchanged", "Exit 2, or N, if nothing changed.", "N", min=2, max=125),
    ] = None
    detailed_exitcode: Annotated[
        bool, flag("--detailed-exitcode", "Exit 2 if something changed.")
    ] = False
    field_manager: FieldManager = None
    undo_file: UndoFile = None

    def options(self, **others: Any) -> WriteOptions:
        if self.detailed_exitcode and self.fail_when_unchanged:
            raise UsageError("--fail-when-unchanged and --detailed-exitcode exclude each other")
        return WriteOptions(
            self.dry_run, self.field_manager, undo_file=unused_file(self.undo_file), **others
        )

    def format(self, console: Console, output: str | None, *, totals: bool = False) -> Format:
        dry_run = None if self.dry_run is DryRun.NONE else self.dry_run.value
        if output == "report":
            return Report(console, dry_run)
        if output in ("yaml", "json"):
            return YamlStream(console) if output == "yaml" else JsonList(console, by_name=True)
        return Lines(console, dry_run, names_only=output == "name", totals=totals)

    def exit_code(self, verdict: Verdict) -> int:
        if verdict.failed:
            return exit_codes.FAILED
        if verdict.changed:
            return exit_codes.CHANGED if self.detailed_exitcode else 0
        return self.fail_when_unchanged or 0


class CommonFlags(NamedTuple):
    show_secrets: Annotated[bool, _messages("--show-secrets", "Do not mask Secret values.")] = False
    color: Annotated[
        Literal["auto", "always", "never"], _messages("--color", "auto, always or never.", "WHEN")
    ] = "auto"
    warnings_as_errors: Annotated[
        bool, _messages("--warnings-as-errors", "Fail if there is a warning.")
    ] = False
    verbosity: Annotated[int, _messages("--v -v", "At 6 or more, log each request.", "LEVEL")] = 0

    namespace: Annotated[Text, _connection("--namespace -n", "The namespace.", "NAME")] = None
    default_namespace: Annotated[
        Text, _connection("--default-namespace", "As -n, but files may name others.", "NAME")
    ] = None
    context: Annotated[Texts, _connection("--context", "A kubeconfig context.", "NAME")] = None
    kubeconfig: Annotated[Text, _connection("--kubeconfig", "The kubeconfig.", "FILE")] = None
    cluster: Annotated[Text, _connection("--cluster", "A kubeconfig cluster.", "NAME")] = None
    user: Annotated[Text, _connection("--user", "A kubeconfig user.", "NAME")] = None
    server: Annotated[Text, _connection("--server -s", "The API server.", "URL")] = None
    token: Annotated[Text, _connection("--token", "A bearer token.", "TOKEN")] = None
    username: Annotated[Text, _connection("--username", "For basic auth.", "NAME")] = None
    password: Annotated[Text, _connection("--password", "For basic auth.", "TEXT")] = None
    as_user: Annotated[Text, _connection("--as", "Impersonate a user.", "NAME")] = None
    as_group: Annotated[Texts, _connection("--as-group", "Impersonate a group.", "NAME")] = None
    as_uid: Annotated[Text, _connection("--as-uid", "Impersonate a uid.", "UID")] = None
    as_extra: Annotated[Texts, _connection("--as-user-extra", "Impersonate extras.", "K=V")] = None
    kuberc: Annotated[Text, _connection("--kuberc", "Which plugins may run.", "FILE")] = None
    authority: Annotated[Text, _connection("--certificate-authority", "The CA file.", "FILE")] = (
        None
    )
    certificate: Annotated[Text, _connection("--client-certificate", "For TLS login.", "FILE")] = (
        None
    )
    key: Annotated[Text, _connection("--client-key", "The certificate's key.", "FILE")] = None
    insecure: Annotated[bool, _connection("--insecure-skip-tls-verify", "Trust any server.")] = (
        False
    )
    server_name: Annotated[Text, _connection("--tls-server-name", "Name to verify.", "NAME")] = None
    request_timeout: Annotated[
        str, _connection("--request-timeout", "For each request; 0 is none.", "TIME")
    ] = "0"
    cache_dir: Annotated[Text, _connection("--cache-dir", "kubectl's cache.", "DIR")] = None
    uncompressed: Annotated[bool, _connection("--disable-compression", "Ask for no gzip.")] = False
    concurrency: Annotated[
        int, _connection("--concurrency", "Requests at once (8).", "N", min=1, max=256)
    ] = 8

    def start(self, console: Console) -> Connection:
        """Sets up the console, and says how to connect."""
        if self.namespace and self.default_namespace:
            raise UsageError("-n and --default-namespace exclude each other")
        console.show_secrets = self.show_secrets
        console.color = self.color
        console.warnings_are_errors = self.warnings_as_errors
        console.verbosity = self.verbosity
        cluster_fields = {
            "server": self.server,
            "certificate-authority": self.authority,
            "insecure-skip-tls-verify": self.insecure,
            "tls-server-name": self.server_name,
            "disable-compression": self.uncompressed,
        }
        user_fields = {
            "token": self.token,
            "username": self.username,
            "password": self.password,
            "as": self.as_user,
            "as-groups": self.as_group,
            "as-uid": self.as_uid,
            "as-user-extra": user_extras(self.as_extra or []),
            "client-certificate": self.certificate,
            "client-key": self.key,
        }
        return Connection(
            self.kubeconfig,
            self.context[-1] if self.context else None,
            self.cluster,
            self.user,
            self.namespace or self.default_namespace,
            {name: value for name, value in cluster_fields.items() if value},
            {name: value for name, value in user_fields.items() if value},
            seconds("--request-timeout", self.request_timeout) or None,
            self.cache_dir,
            self.concurrency,
            kuberc=self.kuberc,
            namespace_is_default=bool(self.default_namespace),
        )
