"""Helm's record as an object's last-applied configuration, and Helm's fields as ours."""

from typing import NamedTuple

from kubectl_lastapplied.core.config import annotation, helm
from kubectl_lastapplied.core.config.annotation import LAST_APPLIED
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.schema import UNKNOWN, Schema
from kubectl_lastapplied.core.model.values import (
    Config,
    Live,
    Object,
    as_map,
    dig,
    omit,
    with_metadata,
)
from kubectl_lastapplied.core.ownership import fieldset, transfer
from kubectl_lastapplied.core.ownership.fieldset import FieldSet, union
from kubectl_lastapplied.core.ownership.managers import Manager, managers_of
from kubectl_lastapplied.core.ownership.secret_record import with_record


def helms_managers(live: Object) -> list[Manager]:
    """Lists Helm's entries. Inside another program, Helm goes by that program's name."""
    return [
        each
        for each in managers_of(live)
        if not each.subresource
        and (
            each.name == "helm"
            or (
                each.owns("metadata", "annotations", helm.MARKS[0])
                and not (each.is_applier() or each.is_hand_tool or each.is_kubernetes)
            )
        )
    ]


class FromHelm(NamedTuple):
    release: helm.HelmRelease
    config: Config

    def seen(self, live: Live) -> Live:
        """Returns the object as if Helm kept an annotation. It is compared, and never written."""
        names = {each.name for each in helms_managers(live)}
        entries = [
            transfer.entry_with(each, union(fieldset.of_manager(each), transfer.LAST_APPLIED_FIELD))
            if each.name in names and not each.subresource
            else each.entry
            for each in managers_of(live)
        ]
        obj = with_metadata(live, managedFields=entries) if entries else live
        return Live(
            with_record(obj, self.config, obj if entries else None, min(names, default="helm"))
        )

    def unseen(self, wanted: Object, live: Live) -> Object:
        """Takes out again what `seen` has put in."""
        text = annotation.annotations_of(live).get(LAST_APPLIED)
        wanted = annotation.with_annotation(wanted, LAST_APPLIED, text)
        return with_metadata(wanted, managedFields=dig(live, "metadata", "managedFields"))

    def refusal(self) -> Failure:
        release = self.release
        return Failure(
            Code.NO_ANNOTATION,
            f"what was last applied is {release.described}, which is never edited; change the "
            f"chart's values, or take the release over with `kubectl lastapplied adopt "
            f"{release.name} -n {release.namespace}`",
        )


def taken_from_helm(
    live: Live, name: str, applied: Object | None = None, schema: Schema = UNKNOWN
) -> Live:
    """Gives Helm's fields to the client-side manager `name`.

    With what is `applied`, that manager is a server-side one, and gets only those fields.
    """
    if not (theirs := helms_managers(live)):
        return live
    fields = union(*map(fieldset.of_manager, theirs))
    if not applied and (keys := as_map(fields.get("f:stringData"))):
        # Only the owner of a key in `data` loses it to somebody who overwrites the value.
        others = [each for each in managers_of(live) if each not in theirs]
        own = {k: v for k, v in keys.items() if not any(m.owns("data", k[2:]) for m in others)}
        fields = union(
            FieldSet(omit({**fields}, "f:stringData")), FieldSet({"f:data": own} if own else {})
        )
    entry = {"manager": name, "operation": "Apply" if applied else "Update"}
    entry |= {"apiVersion": live["apiVersion"], "fieldsType": "FieldsV1"}
    fields = fieldset.present_in(fields, applied, schema) if applied else fields
    obj = transfer.with_fields_for(live, Manager(entry), fields)
    return Live(
        with_metadata(obj, managedFields=[m.entry for m in managers_of(obj) if m not in theirs])
    )
