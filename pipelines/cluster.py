"""Where each task runs, with how much, for how long, and how often it is tried."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from kfp import dsl, kubernetes

from fmixbert.core.gpus import GPU_VARIABLE
from fmixbert.core.home import CHECKPOINTS_VARIABLE, STORAGE_VARIABLE
from fmixbert.core.links import KUBEFLOW_RUN_VARIABLE, KUBEFLOW_URL_VARIABLE, MLFLOW_URL_VARIABLE
from fmixbert.core.process import REGION_VARIABLE
from fmixbert.pipelines import releases
from fmixbert.pipelines.profile import GpuPool, Pool, Profile, TaskResources, Toleration
from fmixbert.settings.training import TranslateSettings

_LOCAL_TASKS = 2  # as many as kfp.local runs at once
_POD_LABEL = "app.kubernetes.io/part-of", "fmixbert"  # The network policies select by it.
_RUN_ID_FIELD = "metadata.labels['pipeline/runid']"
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
# EKS gives no region to a pod that declares this variable, even if the Secret lacks its key.
_RENAMED = {"AWS_DEFAULT_REGION": REGION_VARIABLE}
_SEARCHING = {"start-search", "run-trials", "finish-search"}
_READING = {"ingest", "read-batch"}  # where bad input shows
_TRAINING = {"train-fmix", "train-cells", *_SEARCHING}
_WAIT_FOR_A_NODE = 3600  # seconds
_WORDS_WORTH_A_GPU = 20_000  # some minutes on two cores, which is what a new node takes


@dataclass(frozen=True)
class Cluster:
    profile: Profile = field(default_factory=Profile)
    is_one_machine: bool = False
    is_scheduled: bool = False  # Then a run trains only if something has changed.

    @property
    def config(self) -> dsl.PipelineConfig:
        """What holds for the whole pipeline."""
        has_deadlines = self.profile.release >= releases.DEADLINES
        return dsl.PipelineConfig(
            active_deadline_seconds=self.profile.deadline if has_deadlines else None,
            artifact_previews=False,  # They would copy reviews into the cluster's metadata store.
        )

    def sharing(self, workers: int) -> tuple[int, int]:
        """Return how many tasks of a loop run at once, and how many share one machine's cores."""
        at_once = min(workers, _LOCAL_TASKS)
        return (at_once, at_once) if self.is_one_machine else (workers, 1)

    def place(
        self,
        light: Sequence[dsl.PipelineTask] = (),
        heavy: Sequence[dsl.PipelineTask] = (),
        min_retries: int = 0,
    ) -> None:
        """Give tasks their nodes, resources and retries. `heavy` ones go to any GPU pool.

        One machine loses no nodes, so it retries only the tasks that ask for `min_retries`.
        """
        for task in (*light, *heavy):
            # KFP's cache key sees neither the bytes behind a URI nor the library's code.
            task.set_caching_options(False)
            if self.is_one_machine:
                task.set_retry(min_retries)
                continue
            pools, is_heavy = self.profile.pools, task in heavy
            pool = pools.gpu if is_heavy and pools.gpu else pools.cpu
            resources = self.profile.resources(task.name, is_heavy)
            self._schedule(task, pool, resources)
            self._give_variables(task, resources)
            self._limit_time(task, resources.hours, max(resources.retries, min_retries))

    def place_translation(self, task: dsl.PipelineTask, settings: TranslateSettings) -> None:
        """Ask for a GPU only if there may be enough to translate to repay the wait for one."""
        words = settings.word_budget
        if words is None or words > _WORDS_WORTH_A_GPU * self.profile.shards:
            self.place(heavy=[task])
        else:
            self.place(light=[task])

    def _schedule(self, task: dsl.PipelineTask, pool: Pool, resources: TaskResources) -> None:
        images, tolerations = self.profile.images, pool.tolerations
        task.set_container_image(images.cuda if isinstance(pool, GpuPool) else images.cpu)
        task.set_cpu_request(str(resources.cpu)).set_cpu_limit(str(resources.cpu))
        task.set_memory_request(resources.memory).set_memory_limit(resources.memory)
        kubernetes.add_pod_label(task, *_POD_LABEL)
        if isinstance(pool, GpuPool):
            task.set_env_variable(GPU_VARIABLE, "1")
            task.set_accelerator_type(pool.accelerator).set_accelerator_limit(resources.gpus)
            # NCCL needs more than a container's usual 64 MB.
            kubernetes.empty_dir_mount(task, "shm", "/dev/shm", "Memory", pool.shared_memory)
            tolerations = list(dict.fromkeys([Toleration(key=pool.accelerator), *tolerations]))
        for label, value in pool.nodes.items():
            kubernetes.add_node_selector(task, label, value)
        for one in tolerations:
            operator = "Exists" if one.value is None else "Equal"
            kubernetes.add_toleration(task, one.key, operator, one.value, one.effect)

    def _give_variables(self, task: dsl.PipelineTask, resources: TaskResources) -> None:
        profile = self.profile
        processes = resources.gpus if profile.pools.gpu else 1
        # torch counts the node's cores, and would be throttled at the pod's limit.
        variables = {"OMP_NUM_THREADS": str(max(1, resources.cpu // processes))}
        if profile.bucket and task.name in _TRAINING:
            variables[CHECKPOINTS_VARIABLE] = f"{profile.bucket}/checkpoints"
        sites = {
            KUBEFLOW_URL_VARIABLE: profile.kubeflow_url,
            MLFLOW_URL_VARIABLE: profile.mlflow_url,
        }
        variables |= {name: url for name, url in sites.items() if url}
        for name, value in (variables | profile.environment).items():
            task.set_env_variable(name, value)
        kubernetes.use_field_path_as_env(task, KUBEFLOW_RUN_VARIABLE, _RUN_ID_FIELD)
        # Without these, a pod would register its model, or search, on its own disk.
        required = ["MLFLOW_TRACKING_URI", *([STORAGE_VARIABLE] if task.name in _SEARCHING else [])]
        for names, optional in ((required, False), (_OPTIONAL_SECRETS, True)):
            # A variable that also has a value would make the pod invalid.
            keys = {key: _RENAMED.get(key, key) for key in names if key not in profile.environment}
            if keys:
                kubernetes.use_secret_as_env(task, profile.secret, keys, optional=optional)

    def _limit_time(self, task: dsl.PipelineTask, hours: float, retries: int) -> None:
        seconds = round(hours * 3600)
        kubernetes.set_timeout(task, seconds)
        # To Argo, bad input and SIGTERM are both a "failure", and a deleted pod is an "error".
        policy = "OnError" if task.name in _READING else "Always"
        task.set_retry(
            retries,
            backoff_duration="30s",
            backoff_factor=1,
            # To Argo this is a deadline for all attempts together, and KFP's default is one hour.
            backoff_max_duration=f"{(retries + 1) * (seconds + _WAIT_FOR_A_NODE)}s",
            policy=policy if self.profile.release >= releases.RETRY_POLICIES else None,
        )
