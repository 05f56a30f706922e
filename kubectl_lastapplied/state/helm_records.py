"""The copies of Helm's records that `adopt` keeps, since the values may exist nowhere else."""

import contextlib
import shlex
from collections.abc import Sequence

from kubectl_lastapplied.core.config import helm
from kubectl_lastapplied.core.config.labels import HELM_RECORD_OF
from kubectl_lastapplied.core.model.errors import Failure
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.model.values import Live, Object, dig
from kubectl_lastapplied.state.applyset import ApplySet


def kept_records(applyset: ApplySet, release: str | None = None) -> list[Live]:
    """Lists those of a set, as far as the user may. Only those of one `release` are read whole."""
    selector = f"{helm.ADOPTED_BY}={applyset.id}" + f",{HELM_RECORD_OF}={release}" * bool(release)
    with contextlib.suppress(Failure):
        return applyset.session.secrets(
            applyset.parent.namespace, selector, metadata_only=not release
        )
    return []


def notes_on_records(applyset: ApplySet, records: Sequence[Object]) -> list[str]:
    """Says where they are, and how to get the values from the newest."""
    if not records:
        return []
    deployed = [each for each in records if helm.label_of(each, "status") == "deployed"]
    newest = max(deployed or records, key=lambda e: dig(e, "metadata", "creationTimestamp") or "")
    name = Ref.of(newest).name
    place = shlex.join(["-n", applyset.parent.namespace, *applyset.session.flags])
    return [
        f"Helm's records are kept in the Secrets labelled {helm.ADOPTED_BY}={applyset.id}",
        f"to get the release's values, run `kubectl get secret {name} {place} "
        "-o jsonpath={.data.release} | base64 -d | base64 -d | gunzip | jq .config`",
    ]
