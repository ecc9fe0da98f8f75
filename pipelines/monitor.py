"""The monitor pipeline: read a batch of new reviews, score it in shards, and report on it."""

from typing import Any, NamedTuple

from kfp import dsl

from fmixbert.components.monitor import read_batch, report_batch, score_batch
from fmixbert.pipelines.cluster import Cluster
from fmixbert.settings import Settings

_BYTES_WORTH_A_GPU = 3_000_000  # some minutes on two cores, which is what a new node takes


class MonitorResults(NamedTuple):
    report: dsl.HTML


def monitoring_pipeline(
    defaults: Settings, cluster: Cluster, default_model: str, data_bytes: int | None
) -> Any:
    """Build the pipeline. It asks for GPUs only if the data may be large enough to repay them."""
    default_settings, shards = defaults.model_dump_json(), cluster.profile.shards

    @dsl.pipeline(name="fmixbert-monitor", pipeline_config=cluster.config)
    def monitor(
        data: str, settings: str = default_settings, model: str = default_model
    ) -> MonitorResults:
        """Count the complaints in new reviews, and check that the model still fits them."""
        read = read_batch(data=data, settings=settings, model=model, bucket=cluster.profile.bucket)
        inputs = {"settings": settings, "plan": read.output}
        with dsl.ParallelFor(list(range(shards))) as shard:
            scored = score_batch(**inputs, shard=shard, shards=shards)
        reported = report_batch(**inputs, tallies=dsl.Collected(scored.output))
        cluster.place(light=[read, reported])
        if data_bytes is None or data_bytes > _BYTES_WORTH_A_GPU * shards:
            cluster.place(heavy=[scored])
        else:
            cluster.place(light=[scored])
        return MonitorResults(reported.output)

    return monitor
