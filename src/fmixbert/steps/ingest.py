"""ingest: read and check the export, and make sure that the run can finish before it starts."""

from functools import partial
from pathlib import Path

from fmixbert.core.errors import InputError
from fmixbert.core.home import in_pod
from fmixbert.core.lineage import DROPPED_ROWS, Lineage, spelled
from fmixbert.data.corpus import IS_TRAINING, Corpus, class_counts, is_too_small
from fmixbert.data.inspection import inspect_export
from fmixbert.data.sampling import label_budget
from fmixbert.data.writers import write_table
from fmixbert.settings import Settings
from fmixbert.steps import planning
from fmixbert.steps.decorator import step
from fmixbert.study.grid import plan_runs
from fmixbert.tracking.access import check_access, check_server
from fmixbert.tracking.promotion import hold_out_test_reviews


@step
def ingest(
    settings: Settings,
    data: str,
    reviews: Path,
    dropped_rows: Path,
    for_study: bool,
    retraining: str = "",
) -> str:
    check_server()
    if retraining:
        from fmixbert.tracking.retrainings import Retraining  # It imports the training code.

        Retraining.load(retraining).reopen()
    planning.check_run(settings, for_study)
    needs_labels = partial(planning.needs_labels, settings, for_study)
    inspection = inspect_export(data, settings.data, needs_labels)
    export = inspection.summary
    if export.problems:
        raise InputError("\n".join(export.problems))
    # A split that the data cannot supply is refused now, not after translation.
    if for_study:
        plan_runs(settings, inspection.reviews)
    elif settings.split.has_budget:
        training = inspection.reviews.filter(IS_TRAINING)
        label_budget(class_counts(training, settings.data.class_names), settings.split)
    encoder, routes = planning.choose_models(settings, export.language, for_study)
    unmeasured = is_too_small(inspection.reviews, settings.data.class_names)
    lineage = Lineage(export=export, encoder=encoder, routes=routes, unmeasured=unmeasured)
    check_access(settings.name, in_pod=in_pod(), registers=not for_study)
    texts = inspection.reviews
    if not for_study:
        texts = hold_out_test_reviews(settings.name, texts)
    Corpus(texts, lineage, inspection.corrections).save(reviews)
    write_table([inspection.dropped], dropped_rows / DROPPED_ROWS)
    counts = {
        **export.labelled,
        "unrated": export.unlabelled,
        "dropped": sum(export.dropped.values()),
    }
    if settings.data.corrections:
        counts |= {"corrected": export.corrected, "unmatched": export.unmatched_corrections}
    facts = [
        f"text {' + '.join(map(repr, export.text_columns))}",
        f"rating {export.rating_column!r}" if export.rating_column else "no rating column",
        *filter(None, [export.encoding]),
    ]
    return "\n".join([f"{spelled(counts)} ({', '.join(facts)})", *export.notes])
