"""The components of the training pipeline, in the order in which they run."""

from kfp.dsl import HTML, Artifact, Dataset, Input, Metrics, Model, Output

from fmixbert.components.base import component


@component
def check_for_changes(data: str, settings: str, images: str) -> str:
    """Return the id of a new retraining, or "unchanged" if it would repeat the last one."""
    from fmixbert.steps import check_for_changes as step

    begun: list[str] = []
    step.check_for_changes(settings, data, images, on_begin=begun.append)
    return begun[0] if begun else "unchanged"


@component
def ingest(
    data: str,
    settings: str,
    reviews: Output[Dataset],
    dropped_rows: Output[Dataset],
    for_study: bool = False,
    retraining: str = "",
) -> None:
    """Read the export, check it with Great Expectations, and give each text its fold."""
    from pathlib import Path

    from fmixbert.steps import ingest as step

    step.ingest(settings, data, Path(reviews.path), Path(dropped_rows.path), for_study, retraining)


@component
def filter(
    settings: str,
    reviews: Input[Dataset],
    filtered: Output[Dataset],
    suspect_labels: Output[Dataset],
) -> None:
    """Remove the training labels that their texts contradict, and list the suspect rows."""
    from pathlib import Path

    from fmixbert.steps import filter_labels as step

    step.filter_(settings, Path(reviews.path), Path(filtered.path), Path(suspect_labels.path))


@component
def back_translate(
    settings: str, filtered: Input[Dataset], shard: int, shards: int, views: Output[Dataset]
) -> None:
    """Paraphrase one shard of the texts that training will draw."""
    from pathlib import Path

    from fmixbert.steps import sampling as step

    step.back_translate(settings, Path(filtered.path), Path(views.path), int(shard), int(shards))


@component
def split_by_ratio(
    settings: str, filtered: Input[Dataset], views: Input[list[Dataset]], split: Output[Dataset]
) -> None:
    """Draw the labelled rows at a class ratio, the unlabelled pool and the held-out rows."""
    from pathlib import Path

    from fmixbert.steps import sampling as step

    shards = [Path(shard.path) for shard in views]
    step.split_by_ratio(settings, Path(filtered.path), shards, Path(split.path))


@component
def train_fmix(
    settings: str, split: Input[Dataset], model: Output[Model], baselines: Output[Model]
) -> None:
    """Train the chosen method and any baselines, and calibrate them on the validation rows."""
    from pathlib import Path

    from fmixbert.steps import train_fmix as step

    step.train_fmix(settings, Path(split.path), Path(model.path), Path(baselines.path))


@component
def evaluate(
    settings: str,
    filtered: Input[Dataset],
    split: Input[Dataset],
    model: Input[Model],
    baselines: Input[Model],
    assessment: Output[Artifact],
    metrics: Output[Metrics],
) -> None:
    """Score the model, its baselines and the current champion, on the test rows."""
    from pathlib import Path

    from fmixbert.steps import evaluate as step

    folders = (Path(one.path) for one in (filtered, split, model, baselines, assessment))
    step.evaluate(settings, *folders, show_metric=metrics.log_metric)


@component
def register(
    settings: str,
    split: Input[Dataset],
    model: Input[Model],
    assessment: Input[Artifact],
    dropped_rows: Input[Dataset],
    suspect_labels: Input[Dataset],
    report: Output[HTML],
    outcome: Output[Artifact],
    retraining: str = "",
) -> None:
    """Register the model, make it the champion if it passes the gate, and write the report."""
    from pathlib import Path

    from fmixbert.steps import register as step

    step.register(
        settings,
        split=Path(split.path),
        model=Path(model.path),
        assessment=Path(assessment.path),
        row_lists=[Path(dropped_rows.path), Path(suspect_labels.path)],
        report=Path(report.path),
        outcome=Path(outcome.path),
        describe_report=report.metadata.update,
        retraining=retraining,
    )
