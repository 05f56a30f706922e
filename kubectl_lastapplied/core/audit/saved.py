"""Reading what `audit -o json` printed, and joining such reports into one audit."""

import json
import re
import shlex
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from kubectl_lastapplied.core.audit.deprecations import Release
from kubectl_lastapplied.core.audit.findings import SEVERITIES, Finding
from kubectl_lastapplied.core.audit.result import Audit, Unreadable, id_of
from kubectl_lastapplied.core.audit.scan import Location, Scan, ScanSettings, Shard, type_of
from kubectl_lastapplied.core.config.manifests import Source
from kubectl_lastapplied.core.model.errors import Code, Failure, InputError
from kubectl_lastapplied.core.model.paths import parse_pattern
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.model.values import Json, Object, dig

API_VERSION = "kubectl-lastapplied/v1"
# A pod's log has stderr's lines among those of the report.
_REMARK = re.compile(r"^(?:note|error|Warning|request): .*", re.MULTILINE)
_QUOTED_OR_JOINT = re.compile(r"""('[^']*'|"'")| \| | && |\Z""")
_CONTENT = re.compile(r"\S")


def read_reports(source: Source) -> Iterator[tuple[Audit, list[str]]]:
    """Yields each report in the text, with its warnings."""
    text, position = _REMARK.sub("", source.text), 0
    if not text.strip():
        raise InputError(source.name, "it is empty")
    while content := _CONTENT.search(text, position):
        try:
            report, position = json.JSONDecoder().raw_decode(text, content.start())
        except (ValueError, RecursionError) as error:
            place = f"{source.name}:{getattr(error, 'lineno', 1)}"
            raise InputError(place, "not JSON, or cut short; give what -o json printed") from None
        if (dig(report, "apiVersion"), dig(report, "kind")) != (API_VERSION, "Audit"):
            raise InputError(source.name, f"not a report of kind Audit in {API_VERSION}")
        try:
            yield _audit(report), _texts(report, "warnings")
        except (AttributeError, LookupError, TypeError, ValueError, Failure):
            raise InputError(source.name, "the report lacks a field, or has a wrong one") from None


def _text(holder: Object, key: str) -> str:
    return _checked(holder.get(key, ""))


def _texts(holder: Object, key: str) -> list[str]:
    return [_checked(each) for each in holder.get(key, [])]


def _checked(text: Json) -> str:
    if not isinstance(text, str):
        raise TypeError
    return text


def _audit(report: Object) -> Audit:
    """The standing of its findings is left out: that is for this run's baseline to say."""
    return Audit(
        [_finding(each) for each in report["findings"]],
        [
            Unreadable(
                *(_text(each, key) for key in ("context", "resource")),
                *(_text(each["error"], key) for key in ("code", "message")),
            )
            for each in report["unreadable"]
        ],
        Counter({origin: int(count) for origin, count in report["objects"].items()}),
        [_scan(each) for each in report.get("scans", [])],
        _texts(report, "notes"),
    )


def _finding(fields: Object) -> Finding:
    return Finding(
        Ref(*(_text(fields, key) for key in ("apiVersion", "kind", "namespace", "name"))),
        _text(fields, "context"),
        _checked(fields["check"]),
        SEVERITIES[fields["severity"]],
        _text(fields, "message"),
        _text(fields, "remedy"),
        _text(fields, "advice"),
        _text(fields, "path"),
        _text(fields, "manager") or None,
        _text(fields, "time") or None,
        _text(fields, "diff"),
        {side: fields[side] for side in ("before", "after") if side in fields} or None,
        bool(fields.get("fixed")),
        value_hash=_text(fields, "valueHash"),
    )


def _scan(fields: Object) -> Scan:
    settings = ScanSettings(
        tuple(_texts(fields, "checks")),
        tuple(_texts(fields, "arguments")),
        _text(fields, "selector"),
        tuple(_texts(fields, "excludedNamespaces")),
        Release.parse(fields["targetVersion"]) if "targetVersion" in fields else None,
        tuple(map(parse_pattern, _texts(fields, "ignoredFields"))),
        tuple(_texts(fields, "ignoredManagers")),
        bool(fields.get("allManagers")),
    )
    return Scan(
        _text(fields, "context"),
        settings,
        Shard.parse(fields.get("shard", "0/1")),
        _text(fields, "namespace"),
        _texts(fields, "types"),
        _texts(fields, "splitTypes"),
        set(_texts(fields, "unreadTypes")),
        set(_texts(fields, "weakenedChecks")),
        {
            Location(*(_text(e, key) for key in Location._fields))
            for e in fields.get("unchecked", [])
        },
        _text(fields, "source"),
        _text(fields, "time"),
    )


def joined(reports: list[Audit]) -> Audit:
    """Returns what one run would have found. A report that is given twice counts once."""
    total = Audit()
    for index, report in enumerate(reports):
        if report not in reports[:index]:
            total.add(report)
    total.unreadable = list(dict.fromkeys([*total.unreadable, *_shard_failures(total.scans)]))
    distinct = {(each.context, id_of(each), each.message): each for each in total.findings}
    if len(distinct) < len(total.findings):
        total.notes.append(
            "the reports overlap, or name two clusters alike: "
            "a finding is given once, but its object is counted in each"
        )
    is_fleet = len(total.contexts) > 1
    total.findings = [_with_context(each) if is_fleet else each for each in distinct.values()]
    _sort(total)
    return total


def _with_context(finding: Finding) -> Finding:
    """In 0.1, a remedy named its context only if the command line had."""
    if not finding.context or " --context " in finding.remedy or " --local " in finding.remedy:
        return finding
    flag = f" --context {shlex.quote(finding.context)}"
    # Before each pipe or && that is not in quotes, and at the end.
    remedy = _QUOTED_OR_JOINT.sub(lambda match: match[1] or flag + match[0], finding.remedy)
    return replace(finding, remedy=remedy)


def _shard_failures(scans: list[Scan]) -> Iterator[Unreadable]:
    """Finds the work that no shard reports."""
    audits: dict[tuple[str, ScanSettings, int], list[Scan]] = {}
    for scan in scans:
        if scan.shard.total > 1:
            audits.setdefault((scan.context, scan.settings, scan.shard.total), []).append(scan)
    for (context, _, total), shards in audits.items():
        counts = Counter(each.shard for each in shards)
        for shard in (Shard(number, total) for number in range(total)):
            if not counts[shard]:
                message = "no report has it, or none that was made with the same flags"
                yield Unreadable(context, f"shard {shard}", Code.NOT_FOUND, message)
            elif counts[shard] > 1:
                message = "its reports differ; they are of several runs, or of clusters of one name"
                yield Unreadable(context, f"shard {shard}", Code.CONFLICT, message)
        # A shard that reached no cluster has no opinion, and has said so.
        listing = [each for each in shards if each.types]
        if len({each.namespace for each in listing}) > 1:
            yield Unreadable(context, "", Code.CONFLICT, "the shards read different namespaces")
        for kind in dict.fromkeys(kind for each in listing for kind in each.split):
            if not all(kind in each.split for each in listing):
                message = "only some shards shared it out by namespace; run them all again"
                yield Unreadable(context, kind, Code.CONFLICT, message)


def _sort(audit: Audit) -> None:
    """Puts the findings in the order of one run: by cluster, by type, then as the server lists."""
    contexts = {name: index for index, name in enumerate(audit.contexts)}
    listed = dict.fromkeys((scan.context, kind) for scan in audit.scans for kind in scan.types)
    types = {key: index for index, key in enumerate(listed)}

    def position(finding: Finding) -> tuple[int, int, str]:
        index = types.get((finding.context, type_of(finding.ref.label)), len(types))
        key = f"{finding.ref.namespace}/{finding.ref.name}" if index < len(types) else ""
        return contexts[finding.context], index, key

    audit.findings.sort(key=position)
