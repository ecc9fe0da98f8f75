from kfp.dsl import Artifact, Dataset, Input, Metrics, Model, Output

from fmixbert.components.base import component


@component
def evaluate(
    settings: str,
    split: Input[Dataset],
    model: Input[Model],
    baselines: Input[Model],
    assessment: Output[Artifact],
    metrics: Output[Metrics],
) -> None:
    """Score the model, its baselines and the current champion, on the test rows."""
    from pathlib import Path

    from fmixbert.steps import evaluate as step

    folders = (Path(one.path) for one in (split, model, baselines, assessment))
    step.evaluate(settings, *folders, show_metric=metrics.log_metric)
