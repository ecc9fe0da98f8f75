"""The tuning pipeline: the training pipeline, with a search in the place of train-fmix."""

from typing import Any

from kfp import dsl

from fmixbert.components.search import finish_search, run_trials, start_search
from fmixbert.pipelines.cluster import Cluster
from fmixbert.pipelines.train import export_to_registry
from fmixbert.settings import Settings

_RETRIES = 2  # A worker that is started again carries on with its own trials.


def tuning_pipeline(defaults: Settings, cluster: Cluster) -> Any:
    workers, neighbours = cluster.sharing(min(defaults.tune.workers, defaults.tune.trials))

    def search(settings: str, split: dsl.Dataset) -> dsl.PipelineTask:
        started = start_search(settings=settings, split=split)
        inputs = {"settings": settings, "split": split, "search": started.output}
        with dsl.ParallelFor(list(range(workers))) as worker:
            tried = run_trials(**inputs, worker=worker, workers=workers, neighbours=neighbours)
        finished = finish_search(**inputs).after(tried)
        cluster.place(heavy=[started, finished])
        cluster.place(heavy=[tried], min_retries=_RETRIES)
        return finished

    return export_to_registry("fmixbert-tune", search, defaults, cluster)
