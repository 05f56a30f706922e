"""Writing the annotation and nothing else, for set, edit, forget and audit --fix."""

from collections.abc import Callable
from dataclasses import replace

from kubectl_lastapplied.core.config import annotation, comments, secrets
from kubectl_lastapplied.core.config.annotation import COMMENTS, annotations_of
from kubectl_lastapplied.core.config.comments import FromFile, Revision
from kubectl_lastapplied.core.model.paths import listed
from kubectl_lastapplied.core.model.values import Config, Live, Object
from kubectl_lastapplied.core.ownership import transfer
from kubectl_lastapplied.core.ownership.managers import annotation_keeper
from kubectl_lastapplied.core.ownership.secret_record import revealed, with_record
from kubectl_lastapplied.core.plan.options import WriteOptions
from kubectl_lastapplied.core.plan.step import Written
from kubectl_lastapplied.engine.writer import update
from kubectl_lastapplied.targets.context import ObjectContext


def comments_to_keep(context: ObjectContext, options: WriteOptions) -> FromFile | None:
    manifest = context.target.manifest
    if not (options.keep_comments and manifest):
        return None
    from kubectl_lastapplied.core.roundtrip.comments import file_comments

    return FromFile(file_comments(manifest, context.schema))


def write_annotation(
    context: ObjectContext,
    live: Live,
    config_for: Callable[[Live], Config | None],
    revision: Revision,
    options: WriteOptions,
) -> Written:
    """Records the configuration that `config_for` gives for the object. None is no change."""

    def mutation(live: Live) -> Object:
        config = config_for(live)
        return live if config is None else recorded(context, live, config, revision, options)

    return with_annotation_returned(context, update(context, live, mutation, options), options)


def with_annotation_returned(
    context: ObjectContext, written: Written, options: WriteOptions
) -> Written:
    """Gives the annotation back to the server-side manager whose record it is.

    The server makes us the owner of what we write, so that takes a second write.
    """
    keeper = annotation_keeper(written.before or {})
    if keeper is None or options.is_dry:
        return written
    returned = update(
        context, written.after, lambda now: transfer.return_annotation(now, keeper), options
    )
    return replace(written, after=returned.after)


def recorded(
    context: ObjectContext, live: Live, config: Config, revision: Revision, options: WriteOptions
) -> Object:
    """The object with this configuration on record, and its comments and owners in step."""
    last_applied, manager = annotation.read_own(live), options.client_side.manager
    config = revealed(config, live)
    wanted = with_record(live, config, live, manager)
    if unlike := secrets.differing_keys(config, live):
        context.note(
            f"{listed(unlike)} now counts as drifted: a Secret's values are not recorded, "
            "so only an apply can store another"
        )
    if last_applied is not None and wanted is not live:
        wanted = transfer.release(wanted, last_applied, config, context.schema, manager)
    if revision or COMMENTS in annotations_of(wanted):
        wanted = comments.revise(wanted, config, context.schema, revision, context.warn)
    if not annotation.fits(wanted):
        raise annotation.too_large(wanted)
    return wanted
