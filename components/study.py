from kfp.dsl import HTML, Artifact, Dataset, Input, Output

from fmixbert.components.base import component


@component
def plan_study(
    settings: str, reviews: Input[Dataset], workers: int, neighbours: int, draws: Output[Dataset]
) -> list[int]:
    """Draw and filter each cell's rows. Returns the draws that have cells left to train."""
    from pathlib import Path

    from fmixbert.steps import plan_study as step

    to_train: list[int] = []
    sharing = {"workers": int(workers), "neighbours": int(neighbours)}
    step.plan_study(settings, Path(reviews.path), Path(draws.path), to_train, **sharing)
    return to_train


@component
def translate_draws(
    settings: str, draws: Input[Dataset], shard: int, shards: int, views: Output[Dataset]
) -> None:
    """Paraphrase one shard of the texts that any draw wants."""
    from pathlib import Path

    from fmixbert.steps import prepare_draws as step

    step.translate_draws(settings, Path(draws.path), Path(views.path), int(shard), int(shards))


@component
def split_draws(
    settings: str, draws: Input[Dataset], views: Input[list[Dataset]], splits: Output[Dataset]
) -> None:
    """Give each draw its translations."""
    from pathlib import Path

    from fmixbert.steps import prepare_draws as step

    shards = [Path(shard.path) for shard in views]
    step.split_draws(settings, Path(draws.path), shards, Path(splits.path))


@component
def train_cells(settings: str, splits: Input[Dataset], draw: int, neighbours: int) -> None:
    """Train and score every method on one draw, each as an MLflow child run."""
    from pathlib import Path

    from fmixbert.steps import train_cells as step

    step.train_cells(settings, Path(splits.path), int(draw), int(neighbours))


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

    from fmixbert.steps import report_study as step

    step.report_study(settings, *(Path(one.path) for one in (splits, report, results, outcome)))
