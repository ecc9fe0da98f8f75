"""Running the pipelines on Kubeflow: `compile_pipeline`, `submit` and `schedule`."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError

from fmixbert.api.frames import Data, as_location, with_locations
from fmixbert.api.submission import Kind, Plan, Submission
from fmixbert.core.errors import InputError
from fmixbert.core.process import in_own_process
from fmixbert.core.progress import status
from fmixbert.gate.verdicts import PublishedOutcome
from fmixbert.pipelines import releases
from fmixbert.pipelines.cron import kubeflow_cron
from fmixbert.study.records import PublishedStudy

WEEKLY = "0 3 * * 1"


class Submitted(BaseModel, extra="allow"):
    """A run on Kubeflow. `state` is None unless it was awaited, and `failure` says what failed.

    An awaited run also has the keys of its `result`, where MLflow's `run_id` is `mlflow_run_id`.
    """

    run_id: str
    url: str
    state: str | None = None
    pipeline: str
    version: str
    data: str
    failure: str | None = Field(default=None, exclude=True)
    is_bad_input: bool = Field(default=False, exclude=True)
    result: BaseModel | None = Field(default=None, exclude=True, repr=False)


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


@in_own_process
def _submit(submission: Submission, wait: bool) -> Submitted:
    submission.check()
    job = submission.upload()
    run_id, data = submission.kubeflow.start(job), job.parameters["data"]
    url = submission.url("runs", run_id)
    status(f"Started {job.version} on {data}")
    run = Submitted(run_id=run_id, url=url, pipeline=job.name, version=job.version, data=data)
    if not wait:
        return run
    status(url)
    ending = submission.wait(run_id)
    run.state, run.failure, run.is_bad_input = ending.state, ending.failure, ending.is_bad_input
    run.result = _parsed(submission.plan.kind, ending.result)
    keys = dict(run.result or {})
    keys.pop("format", None)
    if "run_id" in keys:
        keys["mlflow_run_id"] = keys.pop("run_id")
    return run.model_copy(update=keys)


def _parsed(kind: Kind, result: str | None) -> BaseModel | None:
    """Return the last task's result, or None if there is none that this release can read."""
    record: type[BaseModel] = PublishedStudy if kind == "study" else PublishedOutcome
    if kind == "monitor":
        from fmixbert.monitoring.findings import ClusterFindings

        record = ClusterFindings
    with suppress(ValidationError):
        return record.model_validate_json(result or "")
    return None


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
    if submission.profile.release < releases.DEADLINES:
        status(
            f"Kubeflow keeps deadlines only from {releases.DEADLINES} on. Here, a run that gets no "
            "node holds up the later ones until you stop it."
        )
    return Scheduled(
        recurring_run_id=identifier,
        url=submission.url("recurringrun", identifier),
        change=change,
        cron=cron,
        pipeline=job.name,
        version=job.version,
        data=data,
    )
