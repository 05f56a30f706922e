"""The members of ApplySets and Helm releases that are gone, which no list can show."""

import shlex
from collections.abc import Collection, Iterator, Mapping

from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.core.audit.inspection import Inspected, Inspector
from kubectl_lastapplied.core.audit.scan import Location, Scan, type_of
from kubectl_lastapplied.core.config import helm, secrets
from kubectl_lastapplied.core.config.applyset_parent import id_of
from kubectl_lastapplied.core.config.release_state import lock_on
from kubectl_lastapplied.core.guard.model import Allow, Facts, Purpose
from kubectl_lastapplied.core.guard.rules import guard
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.label_selector import Selector
from kubectl_lastapplied.core.model.ref import Key, Ref
from kubectl_lastapplied.core.model.values import same
from kubectl_lastapplied.core.outcome import Outcome
from kubectl_lastapplied.core.plan.history import may_be_absent
from kubectl_lastapplied.state.applyset import ApplySet, parents_in
from kubectl_lastapplied.state.members import recorded_members
from kubectl_lastapplied.targets.query import Query
from kubectl_lastapplied.targets.select import Target, target_of, with_live


def deleted_members(
    session: Session, scan: Scan, query: Query, listed: Mapping[Key, str], inspector: Inspector
) -> Iterator[Inspected]:
    """`listed` has the set's id of each member that the scan has seen."""
    try:
        parents, refusals = parents_in(session, scan.namespace)
    except Failure:
        scan.unchecked.add(Location("drift", scan.namespace, "applysets"))
        return
    known = set(map(id_of, parents))
    for namespace in {key[2] for key, set_id in listed.items() if refusals and set_id not in known}:
        scan.unchecked.add(Location("drift", namespace, refusals[0][0].label))
    for parent in parents:
        if scan.settings.excludes(parent.namespace):
            continue
        try:
            yield from _of_set(
                ApplySet(session.within(parent.namespace), parent), scan, query, listed, inspector
            )
        except Failure:
            scan.unchecked.add(Location("drift", parent.namespace, parent.label))


def _of_set(
    applyset: ApplySet, scan: Scan, query: Query, listed: Mapping[Key, str], inspector: Inspector
) -> Iterator[Inspected]:
    if lock_on(applyset.live):
        raise Failure(Code.LOCKED, "a run is at work, and may be about to create it")
    expected = [each for each in recorded_members(applyset) if each.ref.key not in listed]
    for target in _gone(applyset.session, expected, scan, query):
        words = f"--applyset {shlex.quote(applyset.name)} --only {shlex.quote(target.ref.label)}"
        verdict = guard(None, target.config, Purpose(is_way_back=True), Facts())
        deployed = applyset.deployed(target.ref)
        is_proven = deployed and same(target.config, deployed.configs[0])
        if isinstance(verdict, Allow) and is_proven and not secrets.masked_paths(target.config):
            words = f"revert {words}"
        else:
            is_server_side = applyset.index.current and applyset.index.current.server_side
            words = f"apply -f FILE {words}{' --server-side' * bool(is_server_side)}"
        yield inspector.deleted_member(target.ref, applyset.parent, words)


def deleted_from_releases(
    session: Session, scan: Scan, query: Query, listed: Collection[Key], inspector: Inspector
) -> Iterator[Inspected]:
    """`listed` has the objects of releases that the scan has seen."""
    try:
        records = session.secrets(scan.namespace, "owner=helm,status=deployed")
    except Failure:
        if listed:
            scan.unchecked.add(Location("drift", scan.namespace, "helm-releases"))
        return
    for key in sorted({(Ref.of(each).namespace, helm.label_of(each, "name")) for each in records}):
        if scan.settings.excludes(key[0]) or not helm.is_release_name(key[1]):
            continue
        release, within = session.helm_release(key), session.within(key[0])
        if not isinstance(release, helm.HelmRelease) or release.trouble:
            scan.unchecked.add(Location("drift", key[0], f"helm-release/{key[1]}"))
            continue
        within.allows_other_namespaces = True
        found = (target_of(within, each) for each in release.manifests)
        expected = [e for e in found if isinstance(e, Target) and e.ref.key not in listed]
        for target in _gone(session, expected, scan, query):
            yield inspector.deleted_from_release(target.ref, release)


def _gone(session: Session, expected: list[Target], scan: Scan, query: Query) -> Iterator[Target]:
    """Reads those that the scan covers, and yields the ones that do not exist."""
    selector = Selector.parse(query.selector or "")

    def is_covered(target: Target) -> bool:
        kind, namespace = type_of(target.ref.label), target.ref.namespace
        return (
            (kind in scan.types or not query.types)
            and scan.shard.takes(scan.context, kind, namespace if kind in scan.split else "")
            and selector.matches(target.config)
            and not (scan.settings.leaves_out(target.ref) or may_be_absent(target.config))
        )

    for target in with_live(
        session, [each for each in expected if is_covered(each)], metadata_only=True
    ):
        if isinstance(target, Outcome):
            scan.unchecked.add(Location("drift", target.ref.namespace, target.ref.label))
        elif target.live is None:
            yield target
