"""The training pipeline. The order of the steps is written here and nowhere else."""

from collections.abc import Callable
from typing import Any, NamedTuple

from kfp import dsl

from fmixbert.components.train import (
    back_translate,
    check_for_changes,
    evaluate,
    filter,
    ingest,
    register,
    split_by_ratio,
    train_fmix,
)
from fmixbert.pipelines.cluster import Cluster
from fmixbert.settings import Settings

# Adds the tasks that train on a split, and returns the one with `model` and `baselines`.
Training = Callable[[str, dsl.Dataset], dsl.PipelineTask]


class Results(NamedTuple):
    report: dsl.HTML
    outcome: dsl.Artifact
    suspect_labels: dsl.Dataset
    dropped_rows: dsl.Dataset


def training_pipeline(defaults: Settings, cluster: Cluster) -> Any:
    def train(settings: str, split: dsl.Dataset) -> dsl.PipelineTask:
        trained = train_fmix(settings=settings, split=split)
        cluster.place(heavy=[trained])
        return trained

    return export_to_registry("fmixbert-train", train, defaults, cluster)


def export_to_registry(name: str, train: Training, defaults: Settings, cluster: Cluster) -> Any:
    default_settings, shards = defaults.model_dump_json(), cluster.profile.shards

    def steps(data: str, settings: str, retraining: str) -> Results:
        ingested = ingest(data=data, settings=settings, retraining=retraining)
        filtered = filter(settings=settings, reviews=ingested.outputs["reviews"])
        reviews = filtered.outputs["filtered"]
        with dsl.ParallelFor(list(range(shards))) as shard:
            translated = back_translate(
                settings=settings, filtered=reviews, shard=shard, shards=shards
            )
        views = dsl.Collected(translated.output)
        split = split_by_ratio(settings=settings, filtered=reviews, views=views)
        trained = train(settings, split.output)
        evaluated = evaluate(
            settings=settings, filtered=reviews, split=split.output, **trained.outputs
        )
        row_lists = {
            "dropped_rows": ingested.outputs["dropped_rows"],
            "suspect_labels": filtered.outputs["suspect_labels"],
        }
        registered = register(
            settings=settings,
            split=split.output,
            model=trained.outputs["model"],
            assessment=evaluated.outputs["assessment"],
            retraining=retraining,
            **row_lists,
        )
        cluster.place(light=[ingested, filtered, split, registered], heavy=[evaluated])
        cluster.place_translation(translated, defaults.translate)
        return Results(registered.outputs["report"], registered.outputs["outcome"], **row_lists)

    def pipeline(data: str, settings: str = default_settings, retraining: str = "") -> Results:
        """From a raw review export to a gated, registered sentiment model."""
        return steps(data, settings, retraining)

    def scheduled(data: str, settings: str = default_settings) -> None:
        """Train a gated, registered sentiment model, if anything has changed since the last one."""
        images = cluster.profile.images.model_dump_json()
        checked = check_for_changes(data=data, settings=settings, images=images)
        cluster.place(light=[checked])
        with dsl.If(checked.output != "unchanged", name="changed"):
            steps(data, settings, checked.output)

    build = dsl.pipeline(name=name, pipeline_config=cluster.config)
    return build(scheduled if cluster.is_scheduled else pipeline)
