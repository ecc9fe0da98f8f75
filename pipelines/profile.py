"""A cluster profile: what one cluster offers, and how much of it each task gets."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeInt,
    PositiveInt,
    field_validator,
    model_validator,
)

from fmixbert.core.errors import InputError, redacted
from fmixbert.pipelines.releases import OLDEST, Release, parse
from fmixbert.settings.documents import flatten, read_mapping, validated
from fmixbert.settings.fields import Section

DEFAULT_IMAGE = "fmixbert:latest"
GPU = "nvidia.com/gpu"


def _like(pattern: str, rule: str) -> AfterValidator:
    def check(value: str) -> str:
        if not re.fullmatch(pattern, value):
            raise ValueError(f"must be {rule}; got {redacted(value)!r}")
        return value

    return AfterValidator(check)


def _supported(version: str) -> str:
    if not ((release := parse(version)) and release >= OLDEST):
        raise ValueError(f'must be "{OLDEST}" or a later release, in quotes; got {version!r}')
    return version


Name = Annotated[str, _like(r"[a-z0-9]([a-z0-9.-]*[a-z0-9])?", "a Kubernetes name, in lower case")]
Image = Annotated[str, _like(r"\w[\w.:/@-]*", "an image, as in REGISTRY/fmixbert:0.1.0-cpu")]
Memory = Annotated[str, _like(r"[1-9]\d*[MGT]i?", "a whole number with a unit, as in 8Gi")]
Bucket = Annotated[
    str,
    _like(r"s3://[\w.-]+(/\S*)?", "an address such as s3://BUCKET/fmixbert"),
    AfterValidator(lambda address: address.rstrip("/")),
]
Url = Annotated[str, _like(r"https?://[^\s/@]+(/\S*)?", "an http(s) address, without a login")]
# Kubernetes refuses a pod that breaks one of these rules, which shows only when its turn comes.
_WORD = r"[A-Za-z0-9]([A-Za-z0-9._-]{0,61}[A-Za-z0-9])?"
LabelKey = Annotated[
    str, _like(rf"([a-z0-9.-]+/)?{_WORD}", "a Kubernetes label, as in example.com/pool")
]
LabelValue = Annotated[str, _like(f"({_WORD})?", "a label's value: letters, digits, '.', '_', '-'")]
Variable = Annotated[str, _like(r"[A-Za-z_][A-Za-z0-9_.-]*", "the name of an environment variable")]
Folder = Annotated[str, _like("/.+", "an absolute path")]
TaskName = Literal[
    "check-for-changes",
    "ingest",
    "filter",
    "back-translate",
    "split-by-ratio",
    "train-fmix",
    "evaluate",
    "register",
    "start-search",
    "run-trials",
    "finish-search",
    "plan-study",
    "translate-draws",
    "split-draws",
    "train-cells",
    "report-study",
    "read-batch",
    "score-batch",
    "report-batch",
]


class Images(Section):
    cpu: Image
    cuda: Image | None = None


class Toleration(Section):
    key: LabelKey
    value: LabelValue | None = None  # None tolerates any
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"] = "NoSchedule"


class Pool(Section):
    nodes: dict[LabelKey, LabelValue] = {}
    tolerations: list[Toleration] = []

    @field_validator("nodes", mode="before")
    @classmethod
    def _spell_booleans(cls, labels: object) -> object:
        """Turn a label such as `cloud.google.com/gke-spot: true` into the text Kubernetes needs."""
        if not isinstance(labels, dict):
            return labels
        return {key: str(one).lower() if type(one) is bool else one for key, one in labels.items()}


class GpuPool(Pool):
    """The taint that is named after the accelerator is always tolerated."""

    accelerator: LabelKey = GPU
    shared_memory: Memory = "2Gi"


class Pools(Section):
    cpu: Pool = Pool()
    gpu: GpuPool | None = GpuPool()


class Resources(Section):
    """Each is both the request and the limit. What is left out comes from the level above."""

    cpu: PositiveInt = 2
    memory: Memory = "8Gi"
    hours: Annotated[float, Field(ge=0.01)] = 2  # for one attempt
    retries: NonNegativeInt = 2


class HeavyResources(Resources):
    cpu: PositiveInt = 3
    memory: Memory = "12Gi"
    hours: Annotated[float, Field(ge=0.01)] = 12
    retries: NonNegativeInt = 5


class TaskResources(Resources):
    gpus: PositiveInt = 1


class Profile(Section):
    images: Images = Images(cpu=DEFAULT_IMAGE, cuda=DEFAULT_IMAGE)
    bucket: Bucket | None = None
    artifacts_in_bucket: bool = False  # and not in Kubeflow's own store
    namespace: Name | None = None
    secret: Name = "fmixbert"
    service_account: Name | None = "fmixbert"
    shards: Annotated[int, Field(ge=1, le=500)] = 1
    pools: Pools = Pools()
    light: Resources = Resources()
    heavy: HeavyResources = HeavyResources()  # for the tasks that translate, train or evaluate
    tasks: dict[TaskName, TaskResources] = {}
    environment: dict[Variable, str] = {}
    in_image: list[Folder] = []
    deadline_hours: Annotated[float, Field(ge=0.01, le=10_000)] | None = None  # for a whole run
    # `submit` and `schedule` take these two from the server, where they can.
    kubeflow_version: Annotated[str, BeforeValidator(str), AfterValidator(_supported)] = str(OLDEST)
    kubeflow_url: Url | None = None
    mlflow_url: Url | None = None  # as people reach it; by default, as the tasks do

    @property
    def release(self) -> Release:
        return parse(self.kubeflow_version) or OLDEST

    @property
    def deadline(self) -> int:
        """The seconds that a run may take: by default, twice those of its longest task."""
        longest = max(one.hours for one in (self.light, self.heavy, *self.tasks.values()))
        return round(3600 * (self.deadline_hours or 2 * longest))

    @property
    def pipeline_root(self) -> str | None:
        return f"{self.bucket}/artifacts" if self.artifacts_in_bucket else None

    def resources(self, task: TaskName, is_heavy: bool) -> TaskResources:
        own = self.tasks.get(task, TaskResources()).model_dump(exclude_unset=True)
        return TaskResources(**(self.heavy if is_heavy else self.light).model_dump() | own)

    @field_validator("environment")
    @classmethod
    def _no_credentials(cls, variables: dict[str, str]) -> dict[str, str]:
        for name, value in variables.items():
            is_secret = re.search(r"(?i)(^|_)(token|password|secret|key)(_|$)", name)
            if is_secret or re.search(r"://[^/\s]*@", value):
                raise ValueError(
                    f"{name} looks like a credential, and would be written into the compiled "
                    "pipeline. Credentials go in the Secret"
                )
        return variables

    @model_validator(mode="after")
    def _gpus_can_be_used(self) -> Self:
        if self.pools.gpu and not self.images.cuda:
            raise ValueError("a GPU pool needs images.cuda. Without GPUs, set pools.gpu to null")
        for name, task in self.tasks.items():
            if "gpus" in task.model_fields_set and name != "train-fmix":
                raise ValueError(f"only train-fmix can use several GPUs; remove tasks.{name}.gpus")
        return self

    @model_validator(mode="after")
    def _artifacts_have_a_bucket(self) -> Self:
        if self.artifacts_in_bucket and not self.bucket:
            raise ValueError("artifacts_in_bucket needs a bucket")
        return self


PROFILE_OPTIONS = "profile", "namespace", "bucket", "image", "gpu", "gpu_node", "secret", "shards"


def profile_from(options: Mapping[str, Any]) -> Profile:
    """Return the profile in the file `options["profile"]`, changed by the other PROFILE_OPTIONS."""
    given = {name: options[name] for name in PROFILE_OPTIONS if options.get(name) is not None}
    file, gpu = given.pop("profile", None), given.pop("gpu", None)
    nodes = _node_labels(given.pop("gpu_node", []))
    if "image" in given:
        given["images"] = dict.fromkeys(["cpu", "cuda"], given.pop("image"))
    content = read_mapping(Path(file), "profile", "bucket: s3://BUCKET/fmixbert") if file else {}
    content |= given
    if isinstance(pools := content.setdefault("pools", {}), dict):
        if gpu is False:
            pools["gpu"] = None
        elif (gpu or nodes) and isinstance(pool := pools.get("gpu") or {}, dict):
            pools["gpu"] = pool | ({"nodes": nodes} if nodes else {})
    known = [name for name, _ in flatten(Profile().model_dump())]
    return validated(Profile, content, "profile key", known, "docs/cluster.md")


def _node_labels(assignments: str | Sequence[str]) -> dict[str, str]:
    assignments = [assignments] if isinstance(assignments, str) else assignments
    if not all("=" in one for one in assignments):
        raise InputError("--gpu-node takes LABEL=VALUE, such as pool=gpu.")
    return dict(one.split("=", 1) for one in assignments)
