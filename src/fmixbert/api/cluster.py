"""Running the pipelines on Kubeflow: `compile_pipeline`, `submit` and `schedule`."""

import os
import re
import tempfile
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, get_args

from pydantic import BaseModel, Field

from fmixbert.api.frames import Data, as_location, with_locations
from fmixbert.api.training import pipeline_settings
from fmixbert.core.errors import InputError, OutageError
from fmixbert.core.process import in_own_process
from fmixbert.core.progress import status
from fmixbert.pipelines.cron import kubeflow_cron
from fmixbert.pipelines.profile import PROFILE_OPTIONS, Profile, profile_from
from fmixbert.settings import Settings
from fmixbert.settings.scoring import monitor_settings

if TYPE_CHECKING:
    from fmixbert.pipelines.kubeflow import Job, Kubeflow

Kind = Literal["train", "tune", "study", "monitor"]

WEEKLY = "0 3 * * 1"


class Submitted(BaseModel):
    """A run on Kubeflow. `state` is None unless it was awaited, and `failure` says what failed."""

    run_id: str
    url: str
    state: str | None = None
    pipeline: str
    version: str
    data: str
    failure: str | None = Field(default=None, exclude=True)


class Scheduled(BaseModel):
    """A recurring run on Kubeflow."""

    recurring_run_id: str
    url: str
    change: Literal["created", "updated", "unchanged"]
    cron: str
    pipeline: str
    version: str
    data: str


@in_own_process
def compile_pipeline(
    output: str | os.PathLike[str], pipeline: Kind = "train", **options: Any
) -> None:
    """Write a pipeline as the YAML file that Kubeflow takes, with these settings as defaults."""
    if Path(output).suffix not in (".yaml", ".yml"):
        raise InputError(f"--output must end in .yaml; got {output}.")
    plan = Plan.of(pipeline, options)
    plan.check_settings()
    plan.compile(Path(output).expanduser())


def submit(
    data: Data, host: str, pipeline: Kind = "train", wait: bool = False, **options: Any
) -> Submitted:
    """Start a run on Kubeflow. Local data is first uploaded to the profile's bucket."""
    with as_location(data) as location, with_locations(options) as given:
        return _submit(Submission(host, location, Plan.of(pipeline, given)), wait)


def schedule(
    data: Data, host: str, cron: str = WEEKLY, pipeline: Kind = "train", **options: Any
) -> Scheduled:
    """Create the pipeline's recurring run on Kubeflow, or update the one that is there."""
    with as_location(data) as location, with_locations(options) as given:
        return _schedule(Submission(host, location, Plan.of(pipeline, given)), cron)


@dataclass(frozen=True)
class Plan:
    """Which pipeline to run, with which settings, on which cluster."""

    kind: Kind
    settings: Settings
    profile: Profile
    model: str | None = None  # the one to monitor
    data_bytes: int | None = None  # None if unknown

    @classmethod
    def of(cls, kind: Kind, options: dict[str, Any]) -> Self:
        if kind not in get_args(Kind):
            raise InputError(f"The pipeline is train, tune, study or monitor; got {kind!r}.")
        others = {name: one for name, one in options.items() if name not in PROFILE_OPTIONS}
        model, profile = others.pop("model", None), profile_from(options)
        if kind == "monitor":
            if not profile.bucket:
                raise InputError(
                    "The monitor pipeline writes its predictions to a bucket. Give "
                    "--bucket s3://BUCKET/fmixbert, or a profile with a bucket."
                )
            return cls(kind, monitor_settings(others), profile, str(model or "champion"))
        if model is not None:
            raise InputError(f"--model has no effect on the {kind} pipeline. Leave it out.")
        settings = pipeline_settings(kind, others)
        searches = kind == "train" and settings.tune.trials
        return cls("tune" if searches else kind, settings, profile)

    def check_settings(self) -> None:
        """Refuse a setting that the methods do not read. On this machine, ingest does so."""
        from fmixbert.methods import check_settings

        check_settings(self.settings, self.settings.study.methods if self.kind == "study" else ())

    def compile(self, output: Path, is_scheduled: bool = False) -> None:
        from kfp.compiler import Compiler

        from fmixbert.pipelines.cluster import Cluster
        from fmixbert.pipelines.monitor import monitoring_pipeline
        from fmixbert.pipelines.study import study_pipeline
        from fmixbert.pipelines.train import training_pipeline
        from fmixbert.pipelines.tune import tuning_pipeline

        settings, bucket = self.settings, self.profile.bucket
        if bucket and not settings.translate.cache:
            settings = settings.changed({"translate.cache": f"{bucket}/translations"})
        cluster = Cluster(self.profile, is_scheduled=is_scheduled)
        if self.model:
            pipeline = monitoring_pipeline(settings, cluster, self.model, self.data_bytes)
        else:
            build = {"train": training_pipeline, "tune": tuning_pipeline, "study": study_pipeline}
            pipeline = build[self.kind](settings, cluster)
        pipeline.pipeline_spec.default_pipeline_root = self.profile.pipeline_root or ""
        output.parent.mkdir(parents=True, exist_ok=True)
        Compiler().compile(pipeline, str(output))


@dataclass(frozen=True)
class Submission:
    """A plan, its data, and the Kubeflow that is to run it."""

    host: str
    data: str
    plan: Plan

    @cached_property
    def kubeflow(self) -> "Kubeflow":
        from fmixbert.pipelines.kubeflow import Kubeflow

        return Kubeflow(self.host, self.plan.profile.namespace)

    def check(self) -> None:
        from fmixbert.pipelines.inputs import check_for_pods

        self.plan.check_settings()
        check_for_pods(self.data, self.plan.settings, self.plan.profile, self.plan.model)

    def upload(self, is_scheduled: bool = False, **parameters: str) -> "Job":
        """Upload the data and the pipeline, and return what starts a run of them."""
        from fmixbert.pipelines.inputs import size_of, uploaded
        from fmixbert.pipelines.kubeflow import Job

        kind, profile = self.plan.kind, self.plan.profile
        # First, since it shows whether the token is good before gigabytes are uploaded.
        experiment = self.kubeflow.experiment(self.plan.settings.name)
        # The bucket expires uploads/, but a schedule reads its copy for as long as it runs.
        prefix = f"{profile.bucket}/{'data' if is_scheduled else 'uploads'}"
        parameters["data"], settings = uploaded(self.data, self.plan.settings, prefix)
        name = re.sub(r"[^a-z0-9]+", "-", f"{settings.name}-{kind}".lower())
        with tempfile.TemporaryDirectory(prefix="fmixbert-") as folder:
            file = Path(folder, "pipeline.yaml")
            size = size_of(parameters["data"]) if kind == "monitor" else None
            replace(self.plan, settings=settings, data_bytes=size).compile(file, is_scheduled)
            version = self.kubeflow.upload(name, file)
        return Job(
            name, experiment, *version, parameters, profile.service_account, profile.pipeline_root
        )

    def wait(self, run_id: str) -> tuple[str, str | None]:
        """Wait for the run to end. Return its state and, unless it succeeded, a message."""
        url = self.kubeflow.url("runs", run_id)
        try:
            state = self.kubeflow.wait(run_id, lambda name: status(f"The run is {name.lower()}."))
        except KeyboardInterrupt:
            status(f"Stopped waiting. The run may still be going: {url}")
            raise
        except (InputError, OutageError) as error:
            raise type(error)(f"{error} The run may still be going: {url}") from None
        if state.name == "SUCCEEDED":
            return state.name, None
        cause = f" {state.cause.rstrip('.')}." if state.cause else ""
        return state.name, f"the run ended as {state.name}.{cause} Its logs are at {url}"


@in_own_process
def _submit(submission: Submission, wait: bool) -> Submitted:
    submission.check()
    job = submission.upload()
    run_id, data = submission.kubeflow.start(job), job.parameters["data"]
    url = submission.kubeflow.url("runs", run_id)
    status(f"Started {job.version} on {data}")
    run = Submitted(run_id=run_id, url=url, pipeline=job.name, version=job.version, data=data)
    if wait:
        status(url)
        run.state, run.failure = submission.wait(run_id)
    return run


@in_own_process
def _schedule(submission: Submission, cron: str) -> Scheduled:
    with_seconds = kubeflow_cron(cron)
    submission.check()
    job = submission.upload(is_scheduled=True)
    identifier, change = submission.kubeflow.schedule(job, with_seconds)
    data = job.parameters["data"]
    status(f'{change.capitalize()}: {job.version} runs at "{cron}" on {data}')
    if data != submission.data:
        status("Every run will read today's copy. For new reviews, schedule an s3:// address.")
    return Scheduled(
        recurring_run_id=identifier,
        url=submission.kubeflow.url("recurringrun", identifier),
        change=change,
        cron=cron,
        pipeline=job.name,
        version=job.version,
        data=data,
    )
