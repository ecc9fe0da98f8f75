"""Where each task runs on a cluster. `kfp.local` accepts all of this and ignores it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from kfp import dsl, kubernetes

from fmixbert.components.base import DEFAULT_IMAGE
from fmixbert.home import STORAGE_VARIABLE

# Previews would copy customers' reviews into the cluster's metadata store.
NO_PREVIEWS = dsl.PipelineConfig(artifact_previews=False)

_LOCAL_TASKS = 2  # as many as kfp.local runs at once
_GPU = "nvidia.com/gpu"
_OPTIONAL_SECRETS = (
    "AWS_ACCESS_KEY_ID",
    "AWS_DEFAULT_REGION",
    "AWS_ENDPOINT_URL",
    "AWS_SECRET_ACCESS_KEY",
    "HF_TOKEN",
    "MLFLOW_TRACKING_PASSWORD",
    "MLFLOW_TRACKING_TOKEN",
    "MLFLOW_TRACKING_USERNAME",
)


@dataclass(frozen=True)
class Cluster:
    image: str = DEFAULT_IMAGE
    gpu: bool = True
    gpu_nodes: dict[str, str] = field(default_factory=dict)
    secret: str = "fmixbert"
    translation_shards: int = 1
    is_one_machine: bool = False

    def sharing(self, workers: int) -> tuple[int, int]:
        """How many tasks of a loop run at once, and how many of them share one machine's cores."""
        if not self.is_one_machine:
            return workers, 1
        return (min(workers, _LOCAL_TASKS),) * 2

    def give_optuna_storage(self, tasks: Sequence[dsl.PipelineTask]) -> None:
        """Required: without a database, each pod would search alone."""
        for task in tasks:
            kubernetes.use_secret_as_env(task, self.secret, {STORAGE_VARIABLE: STORAGE_VARIABLE})

    def place(self, on_cpu: Sequence[dsl.PipelineTask], on_gpu: Sequence[dsl.PipelineTask]) -> None:
        for task in (*on_cpu, *on_gpu):
            task.set_container_image(self.image)
            task.set_cpu_request("2").set_memory_request("4Gi")
            # KFP's cache key sees neither the bytes behind a URI nor the library's code.
            task.set_caching_options(False)
            # Required: without a server, the model would be registered on a pod's own disk.
            kubernetes.use_secret_as_env(
                task, self.secret, {"MLFLOW_TRACKING_URI": "MLFLOW_TRACKING_URI"}
            )
            keys = {name: name for name in _OPTIONAL_SECRETS}
            kubernetes.use_secret_as_env(task, self.secret, keys, optional=True)
        for task in on_gpu if self.gpu else ():
            task.set_accelerator_type(_GPU).set_accelerator_limit(1)
            kubernetes.add_toleration(task, key=_GPU, operator="Exists", effect="NoSchedule")
            for label, value in self.gpu_nodes.items():
                kubernetes.add_node_selector(task, label, value)
