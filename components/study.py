"""The study pipeline's components after ingest."""

from kfp.dsl import HTML, Artifact, Dataset, Input, Output

from fmixbert.components.base import component


@component
def plan_study(settings: str, reviews: Input[Dataset], samples: Output[Dataset]) -> list[int]:
    """Choose each sample's rows. Return the samples that have runs left to train."""
    from pathlib import Path

    from fmixbert.steps import study as step

    to_train: list[int] = []
    step.plan_study(settings, Path(reviews.path), Path(samples.path), on_planned=to_train.extend)
    return to_train


@component
def translate_draws(
    settings: str, samples: Input[Dataset], shard: int, shards: int, views: Output[Dataset]
) -> None:
    """Paraphrase one shard of the texts that any run reads."""
    from pathlib import Path

    from fmixbert.steps import study as step

    step.translate_draws(settings, Path(samples.path), Path(views.path), int(shard), int(shards))


@component
def split_draws(
    settings: str, samples: Input[Dataset], views: Input[list[Dataset]], splits: Output[Dataset]
) -> None:
    """Give each sample its back-translations."""
    from pathlib import Path

    from fmixbert.steps import study as step

    shards = [Path(shard.path) for shard in views]
    step.split_draws(settings, Path(samples.path), shards, Path(splits.path))


@component
def train_cells(settings: str, splits: Input[Dataset], sample: int, neighbours: int) -> None:
    """Train and score every method on one sample, each as an MLflow child run."""
    from pathlib import Path

    from fmixbert.steps import study as step

    step.train_cells(settings, Path(splits.path), int(sample), int(neighbours))


@component
def report_study(
    settings: str,
    splits: Input[Dataset],
    report: Output[HTML],
    results: Output[Artifact],
    outcome: Output[Artifact],
) -> None:
    """Write the study's tables and figures."""
    from pathlib import Path

    from fmixbert.steps import study as step

    folders = (Path(one.path) for one in (splits, report, results, outcome))
    step.report_study(settings, *folders, describe_report=report.metadata.update)
