"""apply and plan for a project: every app is checked, and then each is one run of the engine."""

import hashlib
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from kubectl_lastapplied.cluster.concurrency import ask_ahead
from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.commands.project.rendering import Rendering, offline_note, render
from kubectl_lastapplied.commands.project.selection import AppSink, Place, Selection
from kubectl_lastapplied.core.config.manifests import Manifest
from kubectl_lastapplied.core.diff.against_live import Comparison
from kubectl_lastapplied.core.listener import Sink
from kubectl_lastapplied.core.merge.merge import managed_part
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.ref import Key, Ref
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.values import Object, version_of
from kubectl_lastapplied.core.outcome import Outcome, StageSummary
from kubectl_lastapplied.core.plan.options import ApplyOptions, DryRun, RunOptions, WriteOptions
from kubectl_lastapplied.core.plan.order import CONTAINERS
from kubectl_lastapplied.engine.run import run
from kubectl_lastapplied.plan.apply import ApplyPlanner
from kubectl_lastapplied.plan.membership import named_by
from kubectl_lastapplied.plan.model import Plan
from kubectl_lastapplied.state.applyset import ApplySet
from kubectl_lastapplied.targets.select import Target, targets_of, with_live


@dataclass
class _App:
    """Plans an app's run. It renders a chart again if the cluster may have changed since."""

    selection: Selection
    place: Place
    how: ApplyOptions
    options: RunOptions
    rendering: Rendering
    applyset: ApplySet | None
    is_stale: bool = False
    seen: str | None = None
    """The version of the parent when the chart was rendered."""
    digests: Sequence[str] = ("", "")
    """Those of its CRDs' run and its own, as last planned."""

    @property
    def has_parent_changed(self) -> bool:
        """Whether this run or another has taken the set's lock since the check."""
        return self.seen != _version_of_parent(self.applyset)

    @cached_property
    def containers(self) -> list[Object]:
        """The Namespaces and CRDs that it brings."""
        values = [each.value for each in (*self.rendering.crds, *self.rendering.manifests)]
        name = {"name": self.place.app.namespace}
        home = {"apiVersion": "v1", "kind": "Namespace", "metadata": name}
        return [each for each in [*values, home] if Ref.of(each).group_kind in CONTAINERS]

    def plan(self) -> Plan:
        assert self.applyset
        applyset, session = self.selection.checked(self.applyset), self.place.session
        is_dry = self.options.write.is_dry
        if (
            self.place.app.chart
            and not is_dry
            and (self.is_stale or self.has_parent_changed or self.rendering.is_offline)
        ):
            session.discovery.refresh()
            self.rendering = render(self.selection, self.place, applyset)
            if self.rendering.is_offline:
                cause = "its chart needs a kind that the cluster does not serve, and no crds/ has"
                raise Failure(Code.UNKNOWN_KIND, f"{self.place.app.name}: {cause}")
        self.is_stale, manifests = True, self.rendering.manifests
        return ApplyPlanner(session, manifests, manifests, self.how, self.options, applyset).plan()


def _version_of_parent(applyset: ApplySet | None) -> str | None:
    return version_of(applyset.live) if applyset and applyset.live else None


def deploy(
    selection: Selection,
    sink: Sink,
    flags_for: Callable[[Place], tuple[ApplyOptions, RunOptions]],
    expected: str | None = None,
) -> None:
    apps = _checked(selection, flags_for)
    is_dry = apps[0].options.write.is_dry
    if expected:
        digest = _show(apps, None)
        if digest != expected:
            raise Failure(
                Code.PLAN_CHANGED,
                f"nothing was written: the plan's digest is now {digest}, not {expected}; "
                "review the new plan with `kubectl lastapplied plan`",
            )
    if is_dry:
        _show(apps, sink)
        return
    is_stale = False
    for index, app in enumerate(apps):
        is_good, told = False, AppSink(sink, app.place.app.name)
        try:
            is_good = _write(app, told, is_stale=is_stale, is_held=bool(expected))
        except Failure as error:
            if error.code is not Code.PLAN_CHANGED:
                raise
            cause = "has changed since the run began, perhaps through an earlier app; plan again"
            raise Failure(error.code, f"the plan of {app.place.app.name} {cause}") from None
        finally:
            if not is_good and (rest := [each.place.app.name for each in apps[index + 1 :]]):
                cause = f"since {app.place.app.name} failed, these apps were not reached"
                selection.session.listener.note(f"{cause}: {', '.join(rest)}")
        if not is_good:
            return
        is_stale |= told.has_changed or app.has_parent_changed


def _checked(
    selection: Selection, flags_for: Callable[[Place], tuple[ApplyOptions, RunOptions]]
) -> list[_App]:
    """Renders every app, and refuses what two of them share or Helm still has."""
    selection.folder.check_patch_folders()
    apps, owners, listener = list[_App](), dict[Key, str](), selection.session.listener
    for place, (how, options) in [(each, flags_for(each)) for each in selection.places]:
        name, applyset = place.app.name, selection.sets[place.app.name]
        _read_while_rendering(place, applyset)
        is_offline = options.write.dry_run is DryRun.CLIENT
        rendering = render(selection, place, applyset, is_offline=is_offline)
        _check_helm_has_let_go(place, selection.folder.environment)
        taken = () if applyset.live else named_by(rendering.manifests, place.parent, place.session)
        if applyset.parent.key in taken:
            applyset = ApplySet(place.session, place.parent, taken)
        for key, ref in _keys(place.session, rendering.manifests, apps).items():
            if owners.setdefault(key, name) != name:
                cause = f"the apps {owners[key]} and {name} both have {ref.described}"
                raise Failure(Code.BAD_INPUT, cause)
        for note in rendering.notes:
            listener.note(note)
        seen = _version_of_parent(applyset)
        apps.append(_App(selection, place, how, options, rendering, applyset, seen=seen))
    listener.check_warnings()
    sets = frozenset(each.applyset.id for each in apps if each.applyset)
    crds = {Ref.of(each.value).key for app in apps for each in app.rendering.crds}
    moved = _moved_to_unselected(selection, apps, owners.keys())
    for app in apps:
        others = (key for key, name in owners.items() if name != app.place.app.name)
        app.how = replace(
            app.how,
            creates_namespace=True,
            environment=selection.folder.environment,
            others=frozenset([*others, *crds, *moved]),
            other_sets=sets,
        )
    return apps


def _read_while_rendering(place: Place, applyset: ApplySet) -> None:
    session, app = place.session, place.app
    ask_ahead(session.discovery.preferred, lambda: session.schemas.version_of("v1"))
    ask_ahead(applyset.read_newest)
    if chart := app.chart:
        ask_ahead(lambda: session.helm_release((app.namespace, chart.release)))


def _moved_to_unselected(selection: Selection, apps: list[_App], own: Collection[Key]) -> set[Key]:
    """Finds the members that --app would prune although another app has them now, or may have."""
    sets = (e.applyset for e in apps if selection.unselected and e.how.prune)
    members = (m for each in sets if each and each.live for m in each.members(each.contents))
    leaving, moved = {m.ref.key: m.ref for m in members if m.ref.key not in own}, set[Key]()
    is_offline = apps[0].options.write.dry_run is DryRun.CLIENT
    for place in selection.unselected if leaving else ():
        try:
            applyset = ApplySet(place.session, place.parent)
            rendering = render(selection, place, applyset, is_offline=is_offline)
            theirs = leaving.keys() & _keys(place.session, rendering.manifests, apps).keys()
            cause = f"{place.app.name} has it now; apply both apps to move it"
        except Failure as error:
            theirs, cause = set(leaving), f"{place.app.name} may have it now: {error.message}"
        for key in sorted(theirs - moved):
            place.session.listener.note(f"{leaving[key].described} is not pruned, since {cause}")
        moved |= theirs
    return moved


def _check_helm_has_let_go(place: Place, environment: str) -> None:
    app = place.app
    if not app.chart:
        return
    release = place.session.helm_release((app.namespace, app.chart.release))
    if isinstance(release, Failure):
        cause = f"it is not known whether Helm has the release {app.chart.release}"
        raise Failure(release.code, f"{cause}: {release.message}")
    if release:
        raise Failure(
            Code.APPLYSET,
            f"Helm still has the release {app.chart.release}; take it over with "
            f"`kubectl lastapplied adopt --env {environment} --app {app.name}`",
        )


def _keys(session: Session, manifests: list[Manifest], earlier: list[_App]) -> dict[Key, Ref]:
    coming = [each for app in earlier for each in app.containers]
    targets = targets_of(session, manifests, crds_may_appear=True, coming=coming)
    return {each.ref.key: each.ref for each in targets}


def _show(apps: list[_App], sink: Sink | None) -> str:
    """Makes all runs as dry ones, and returns the project's digest. With no sink it only plans."""
    stages = list[StageSummary]()
    for index, app in enumerate(apps):
        options, how, rendering = app.options, app.how, app.rendering
        if sink is None:
            options = replace(
                options,
                is_plan=True,
                write=replace(options.write, dry_run=DryRun.SERVER, undo_file=None),
            )
        first = AppSink(sink, app.place.app.name)
        _write_crds(app, first, options)
        told = AppSink(sink, app.place.app.name, is_unchecked=rendering.is_offline)
        if rendering.is_offline:
            app.place.session.listener.note(offline_note(app.place))
        coming = [each for earlier in apps[:index] for each in earlier.containers]
        coming += [each.value for each in rendering.crds]
        dry = replace(app, how=replace(how, coming=coming), options=options)
        run(app.place.session, dry, options, told)
        if sink is None and (first.has_failed or told.has_failed):
            cause = f"nothing was written, since the plan of {app.place.app.name} would now fail"
            raise Failure(Code.PLAN_CHANGED, cause)
        write, names = options.write, (app.place.app.namespace, app.place.parent)
        flags = (
            write.force,
            write.force_conflicts,
            write.keep_drift,
            write.overwrite,
            write.cascade,
        )
        allowed = (how.prune, how.runs_hooks, how.allowlist, write.server_side, *flags)
        unchecked = rendering.stand_in and repr([rendering.stand_in, names, allowed, told.pruned])
        app.digests = first.digest, unchecked or told.digest
        stages += told.stages
    parts = [(each.place.app.name, *each.digests) for each in apps]
    text = repr([apps[0].selection.folder.environment, parts])
    digest = hashlib.sha256(text.encode()).hexdigest()[:16]
    if sink and apps[0].options.is_plan:
        sink.planned(digest, stages)
    return digest


def _write(app: _App, sink: AppSink, *, is_stale: bool, is_held: bool) -> bool:
    """With `is_held`, each run has to match its part of the digest."""
    session, (of_crds, own) = app.place.session, app.digests
    if is_stale:
        session.forget()
    # An earlier app may have brought the same CRDs meanwhile, which leaves less to do.
    is_exact = is_held and not is_stale
    _write_crds(app, sink, replace(app.options, expected_digest=(is_exact and of_crds) or None))
    if sink.has_failed:
        return False
    app.is_stale = is_stale or sink.has_changed
    if is_held and not app.rendering.stand_in:
        app.options = replace(app.options, expected_digest=own)
    run(session, app, app.options, sink)
    return not sink.has_failed


def _write_crds(app: _App, sink: AppSink, options: RunOptions) -> None:
    """Creates what a chart's crds/ has and the cluster lacks, outside the set."""
    session, chart, due = app.place.session, app.place.app.chart, list[Manifest]()
    for each in with_live(session, targets_of(session, app.rendering.crds)):
        if isinstance(each, Outcome):
            sink.report(each)
        elif each.manifest and (each.live is None or (chart and chart.updates_crds)):
            due.append(each.manifest)
        elif each.live and _differs(each, session.schemas.of(each.resource)):
            session.listener.note(
                f"{each.ref.label} differs from the chart's crds/; updateCRDs: true updates it"
            )
    if due:
        write = WriteOptions(
            options.write.dry_run, options.write.field_manager, timeout=options.write.timeout
        )
        alone = RunOptions(
            write, True, options.expected_digest, options.is_plan, waits=not write.is_dry
        )
        how = ApplyOptions(keeps_membership=True)
        run(session, ApplyPlanner(session, due, due, how, alone), alone, sink)


def _differs(crd: Target, schema: Schema) -> bool:
    wanted = managed_part(crd.config, schema)
    return any(Comparison(crd.existing, schema).differences(wanted, crd.existing, extras=False))
