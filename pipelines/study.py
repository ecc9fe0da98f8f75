"""The study pipeline: methods by ratios (or labelled shares) by seeds."""

from typing import Any, NamedTuple

from kfp import dsl

from fmixbert.components.study import (
    plan_study,
    report_study,
    split_draws,
    train_cells,
    translate_draws,
)
from fmixbert.components.train import ingest
from fmixbert.pipelines.cluster import Cluster
from fmixbert.settings import Settings

_RETRIES_A_RUN = 2  # After as many crashes a run counts as failed, and its task goes on.


class StudyResults(NamedTuple):
    report: dsl.HTML
    results: dsl.Artifact
    outcome: dsl.Artifact


def study_pipeline(defaults: Settings, cluster: Cluster) -> Any:
    default_settings, shards = defaults.model_dump_json(), cluster.profile.shards
    workers, neighbours = cluster.sharing(defaults.study.workers)
    retries = _RETRIES_A_RUN * len([*defaults.study.methods, *defaults.study.alphas])

    @dsl.pipeline(name="fmixbert-study", pipeline_config=cluster.config)
    def study(data: str, settings: str = default_settings) -> StudyResults:
        """Compare methods on one export. Nothing is registered."""
        ingested = ingest(data=data, settings=settings, for_study=True)
        plan = plan_study(settings=settings, reviews=ingested.outputs["reviews"])
        inputs = {"settings": settings, "samples": plan.outputs["samples"]}
        with dsl.ParallelFor(list(range(shards))) as shard:
            translated = translate_draws(**inputs, shard=shard, shards=shards)
        split = split_draws(**inputs, views=dsl.Collected(translated.output))
        with dsl.ParallelFor(plan.outputs["Output"], parallelism=workers) as sample:
            trained = train_cells(
                settings=settings, splits=split.output, sample=sample, neighbours=neighbours
            )
        reported = report_study(settings=settings, splits=split.output).after(trained)
        cluster.place(light=[ingested, plan, split, reported])
        cluster.place_translation(translated, defaults.translate)
        cluster.place(heavy=[trained], min_retries=retries)
        return StudyResults(**reported.outputs)

    return study
