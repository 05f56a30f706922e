"""Writing the annotation and nothing else, for set, edit, forget and audit --fix."""

from collections.abc import Callable

from kubectl_lastapplied.core.config import annotation, comments
from kubectl_lastapplied.core.config.annotation import COMMENTS, annotations_of
from kubectl_lastapplied.core.config.comments import FromFile, Revision
from kubectl_lastapplied.core.model.values import Config, Live, Object
from kubectl_lastapplied.core.ownership import transfer
from kubectl_lastapplied.targets.context import ObjectContext
from kubectl_lastapplied.write.options import WriteOptions
from kubectl_lastapplied.write.result import Written
from kubectl_lastapplied.write.update import update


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

    return update(context, live, mutation, options)


def recorded(
    context: ObjectContext, live: Live, config: Config, revision: Revision, options: WriteOptions
) -> Object:
    """The object with this configuration on record, and its comments and owners in step."""
    last_applied = annotation.read_if_sound(live)
    wanted = annotation.with_config(live, config, last_applied)
    if last_applied is not None and wanted is not live:
        manager = options.client_side.manager
        wanted = transfer.release(wanted, last_applied, config, context.schema, manager)
    if revision or COMMENTS in annotations_of(wanted):
        wanted = comments.revise(wanted, config, context.schema, revision, context.warn)
    if not annotation.fits(wanted):
        raise annotation.too_large(wanted)
    return wanted
