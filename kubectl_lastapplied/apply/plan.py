"""What apply would make of a live object. The three-way diff asks the same question."""

from collections.abc import Iterable
from dataclasses import dataclass

from kubectl_lastapplied.core.config import annotation, secrets
from kubectl_lastapplied.core.diff.against_live import Comparison
from kubectl_lastapplied.core.diff.exact import content
from kubectl_lastapplied.core.diff.three_way import Action, ThreeWay
from kubectl_lastapplied.core.merge.merge import managed_part, merge
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.fields import schemas_along, with_value
from kubectl_lastapplied.core.model.paths import Item, Path, spell
from kubectl_lastapplied.core.model.values import MISSING, Object, dig
from kubectl_lastapplied.core.ownership import replicas, transfer
from kubectl_lastapplied.core.ownership.last_applied import baseline_of
from kubectl_lastapplied.targets.context import Job
from kubectl_lastapplied.targets.select import Selected, Target
from kubectl_lastapplied.write.options import WriteOptions

_FIELDS_NAMED = 8


@dataclass(frozen=True)
class Planned:
    last: Object
    wanted: Object
    keeps_replicas: bool


def listed(paths: Iterable[Path]) -> str:
    names = [spell(path) for path in paths]
    more = len(names) - _FIELDS_NAMED
    return ", ".join(names[:_FIELDS_NAMED]) + (f" and {more} more" if more > 0 else "")


class Planner:
    def __init__(self, options: WriteOptions, targets: Iterable[Selected] = ()) -> None:
        self._options = options
        # An autoscaler often arrives in the very change that drops replicas.
        self._arriving = [
            each.config
            for each in targets
            if isinstance(each, Target) and each.ref.group_kind == replicas.AUTOSCALER
        ]

    def plan(self, job: Job, config: Object, live: Object) -> Planned:
        secrets.check_values(config)
        if dig(live, "metadata", "deletionTimestamp"):
            raise Failure(Code.TERMINATING, "it is being deleted; apply again once it is gone")
        baseline = baseline_of(live, lambda: job.schema, self._options.on_server.manager)
        last = baseline.config if baseline else None
        merged = merge(last, config, live, job.schema)
        wanted = merged.wanted
        keeps_replicas = self._keeps_replicas(job, last or {}, live, wanted)
        if keeps_replicas:
            wanted = with_value(wanted, replicas.REPLICAS, live["spec"]["replicas"], job.schema)
            wanted = transfer.release_replicas(wanted, self._options.client_side.manager)
        stored = last if baseline and not baseline.stand_in else None
        wanted = annotation.with_config(wanted, config, stored)
        stays_client_side = annotation.annotations_size(wanted) <= annotation.SIZE_LIMIT
        if stays_client_side and not self._options.server_side:
            job.note(*baseline.notes if baseline else ())
            if baseline is None:
                job.warn(_adoption_warning(job, config, wanted))
            if merged.kept_unlike_kubectl:
                job.warn(
                    f"kept {listed(merged.kept_unlike_kubectl)}, which kubectl apply would remove"
                )
        return Planned(last or {}, wanted, keeps_replicas)

    def explain(self, job: Job, config: Object, live: Object, planned: Planned) -> ThreeWay:
        manager = self._options.client_side.manager
        return ThreeWay(planned.last, config, live, planned.wanted, job.schema, manager)

    def refuse_to_overwrite(self, job: Job, config: Object, live: Object, planned: Planned) -> None:
        effects = self.explain(job, config, live, planned).effects()
        if theirs := [row.path for row in effects if row.action is Action.OVERWRITE]:
            raise Failure(
                Code.WOULD_OVERWRITE,
                f"somebody else changed {listed(theirs)}; "
                "take that into the file, or apply without --overwrite=false",
            )

    def _keeps_replicas(self, job: Job, last: Object, live: Object, wanted: Object) -> bool:
        count = dig(live, *replicas.REPLICAS)
        if count is None or not isinstance(spec := wanted.get("spec"), dict) or "replicas" in spec:
            return False
        ref = job.target.ref
        arriving = [
            each for each in self._arriving if each["metadata"]["namespace"] == ref.namespace
        ]
        scaler = replicas.autoscaler_of(ref, replicas.scale_targets(arriving))
        try:
            scaler = scaler or replicas.autoscaler_of(ref, job.session.scale_targets(ref.namespace))
        except Failure as error:
            job.warn(f"cannot tell whether an autoscaler decides spec.replicas: {error.message}")
        if scaler := scaler or replicas.last_scaler_of(live, last):
            job.note(
                f"spec.replicas left the file and stays at {count}; it now belongs to {scaler}"
            )
        return bool(scaler)


def _adoption_warning(job: Job, config: Object, wanted: Object) -> str:
    schema = job.schema
    extras = Comparison(wanted, schema).differences(
        managed_part(config, schema), content(wanted, schema), extras=True
    )
    # Entries and list items were put there by somebody; a lone field is most likely a default.
    unmanaged = [
        change.path
        for change in extras
        if change.before is MISSING
        and (
            schema.custom
            or isinstance(change.path[-1], Item)
            or any(
                each.is_typed_map or each.item_keys
                for each in schemas_along(schema, change.path)[-2:]
            )
        )
    ]
    message = "it had no last-applied annotation, so nothing is removed this time"
    return message + (f"; left unmanaged: {listed(unmanaged)}" if unmanaged else "")
