"""The components of the monitor pipeline, in the order in which they run."""

from kfp.dsl import HTML, Artifact, Input, Output

from fmixbert.components.base import component


@component
def read_batch(data: str, settings: str, model: str, bucket: str, plan: Output[Artifact]) -> None:
    """Choose the model's version, check the reviews, and cut them into parts in the bucket."""
    from pathlib import Path

    from fmixbert.steps import monitor as step

    step.read_batch(settings, data, model, bucket, Path(plan.path))


@component
def score_batch(
    settings: str, plan: Input[Artifact], shard: int, shards: int, tally: Output[Artifact]
) -> None:
    """Score one shard of the parts, write their predictions, and count them."""
    from pathlib import Path

    from fmixbert.steps import monitor as step

    step.score_batch(settings, Path(plan.path), Path(tally.path), int(shard), int(shards))


@component
def report_batch(
    settings: str, plan: Input[Artifact], tallies: Input[list[Artifact]], report: Output[HTML]
) -> None:
    """Merge the shards' counts, check for drift, and write the report and the MLflow run."""
    from pathlib import Path

    from fmixbert.steps import monitor as step

    shards = [Path(shard.path) for shard in tallies]
    step.report_batch(settings, Path(plan.path), shards, Path(report.path), report.metadata.update)
