"""Kubeflow Pipelines' API: its release, pipeline versions, runs and schedules."""

import base64
import hashlib
import io
import json
import re
import time
from contextlib import AbstractContextManager, redirect_stdout, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from fmixbert.core.errors import FmixbertError, InputError, OutageError
from fmixbert.pipelines import releases
from fmixbert.pipelines.connection import Connection
from fmixbert.pipelines.workflow import ARCHIVED_LOG, Attempt, Workflow

_FIRST_TIMEOUTS = 5, 10  # seconds to connect, and to answer
_ENDS = "SUCCEEDED", "FAILED", "CANCELED", "SKIPPED"

Change = Literal["created", "updated", "unchanged"]


@dataclass(frozen=True)
class Job:
    """An uploaded pipeline, and what to run it with."""

    name: str
    experiment_id: str
    pipeline_id: str
    version_id: str
    version: str
    parameters: dict[str, str]
    service_account: str | None
    pipeline_root: str | None


@dataclass(frozen=True)
class RunState:
    name: str
    failed_tasks: str = ""  # all that a server without the older routes says of a failure

    @property
    def is_final(self) -> bool:
        return self.name in _ENDS


class Kubeflow:
    def __init__(self, host: str, namespace: str | None) -> None:
        self._client, self.namespace = Connection(host), namespace
        self.host: str = self._client.host
        try:
            health = json.loads(self._client.read("/apis/v2beta1/healthz", _FIRST_TIMEOUTS))
        except OutageError as error:  # So early, the address is the likeliest cause.
            raise OutageError(f"{error} Check --host, and any port-forward or VPN.") from None
        # A server that was not built from a release has "unknown" or a commit there.
        self.release = releases.parse(tag := health.get("tag_name", ""))
        if self.release and self.release < releases.OLDEST:
            raise InputError(
                f"The server at {self.host} is Kubeflow Pipelines {tag}. "
                f"fmixbert needs {releases.OLDEST} or later."
            )
        if health.get("multi_user") and not namespace:
            raise InputError(
                f"The Kubeflow at {self.host} has several users, so it needs --namespace, "
                "or `namespace` in the profile."
            )

    def experiment(self, name: str) -> str:
        with _quietly():
            return str(self._client.create_experiment(name, namespace=self.namespace).experiment_id)

    def upload(self, name: str, file: Path) -> tuple[str, str, str]:
        """Upload the file unless it is there. Return its pipeline's id, and its own id and name."""
        client = self._client
        version_name = f"{name}-{hashlib.sha256(file.read_bytes()).hexdigest()[:12]}"
        with _quietly():
            pipeline_id = (
                client.get_pipeline_id(name, self.namespace)
                or client.upload_pipeline(str(file), name, namespace=self.namespace).pipeline_id
            )
            found = client.list_pipeline_versions(
                pipeline_id, filter=_equals("display_name", version_name)
            )
            version, *_ = found.pipeline_versions or [
                client.upload_pipeline_version(str(file), version_name, pipeline_id)
            ]
        return pipeline_id, version.pipeline_version_id, version_name

    def start(self, job: Job) -> str:
        name = f"{job.name} {time.strftime('%Y-%m-%d %H:%M', time.gmtime())}"
        with _quietly():
            return str(self._client.run_pipeline(job_name=name, **_arguments(job)).run_id)

    def state(self, run_id: str) -> RunState:
        return _state_of(self._client.get_run(run_id))

    def workflow(self, run_id: str) -> Workflow | None:
        """Return Argo's account of the run, or None if the server lacks the older API."""
        with suppress(InputError):
            run = json.loads(self._client.read(f"/apis/v1beta1/runs/{run_id}"))
            if manifest := run.get("pipeline_runtime", {}).get("workflow_manifest"):
                return Workflow(json.loads(manifest))
        return None

    def log(self, run_id: str, attempt: Attempt) -> str:
        """Return a pod's log, or "" if the server does not give it."""
        nodes = f"runs/{run_id}/nodes"
        with suppress(InputError):
            live = self._client.read(f"/apis/v1alpha1/{nodes}/{attempt.pod}/log")
            # A standalone server always answers so, with 200: it looks in no namespace.
            if not live.startswith('{"error_message"'):
                return live
        if attempt.has_archived_log:
            with suppress(FmixbertError):
                path = f"/apis/v2beta1/{nodes}/{attempt.node}/artifacts/{ARCHIVED_LOG}:read"
                stored = json.loads(self._client.read(path))["data"]
                return base64.b64decode(stored).decode(errors="replace")
        return ""

    def retry(self, run_id: str) -> None:
        """Start a failed run's unfinished tasks again."""
        self._client.runs.run_service_retry_run(run_id)

    def stop(self, run_id: str) -> None:
        self._client.terminate_run(run_id)

    def schedule(self, job: Job, cron: str) -> tuple[str, Change]:
        """Leave one recurring run of the job's name. The API cannot edit one, only replace it."""
        listed = self._client.list_recurring_runs(
            page_size=100, experiment_id=job.experiment_id, filter=_equals("display_name", job.name)
        )
        earlier = [one for one in listed.recurring_runs or () if one.display_name == job.name]
        same = [one for one in earlier if _runs_as(one, job, cron)]
        # Created first, so that a refusal leaves the earlier schedule as it was.
        kept, *_ = same or [
            self._client.create_recurring_run(
                job_name=job.name,
                cron_expression=cron,
                max_concurrency=1,
                no_catchup=True,
                **_arguments(job),
            )
        ]
        for replaced in (one for one in earlier if one is not kept):
            self._retire(replaced)
        return kept.recurring_run_id, "unchanged" if same else "updated" if earlier else "created"

    def _retire(self, recurring: Any) -> None:
        """Delete a schedule, or only pause it if that would end a run in progress."""
        identifier = recurring.recurring_run_id
        if self.release and self.release >= releases.ORPHANED_RUNS:
            delete = self._client.recurring_runs.recurring_run_service_delete_recurring_run
            delete(identifier, propagation_policy="ORPHAN")
            return
        self._client.disable_recurring_run(identifier)
        newest = self._client.list_runs(
            page_size=1,
            sort_by="created_at desc",
            experiment_id=recurring.experiment_id,
            filter=_equals("recurring_run_id", identifier),
        )
        if all(_state_of(run).is_final for run in newest.runs or ()):
            self._client.delete_recurring_run(identifier)


def _arguments(job: Job) -> dict[str, object]:
    return {
        "experiment_id": job.experiment_id,
        "pipeline_id": job.pipeline_id,
        "version_id": job.version_id,
        "params": job.parameters,
        "service_account": job.service_account,
        "pipeline_root": job.pipeline_root,
    }


def _runs_as(recurring: Any, job: Job, cron: str) -> bool:
    with suppress(AttributeError):  # One that was made by hand may lack any of these.
        return bool(
            recurring.status == "ENABLED"
            and recurring.trigger.cron_schedule.cron == cron
            and recurring.pipeline_version_reference.pipeline_version_id == job.version_id
            and job.parameters.items() <= recurring.runtime_config.parameters.items()
            and job.service_account in (None, recurring.service_account)
        )
    return False


def _state_of(run: Any) -> RunState:
    name = run.state or "PENDING"
    # A cancelled run may stay CANCELING for good, or go on to FAILED as its pods are stopped.
    lately = [one.state for one in run.state_history or ()][-2:]
    if name == "CANCELING" or (name == "FAILED" and "CANCELING" in lately):
        return RunState("CANCELED")
    tasks = (run.run_details and run.run_details.task_details) or ()
    failed = dict.fromkeys(
        re.sub(r"\(\d+\)$", "", task.display_name)  # the number of the attempt
        for task in tasks
        if task.state == "FAILED" and task.display_name
    )
    return RunState(name, ", ".join(failed))


def _equals(key: str, value: str) -> str:
    return json.dumps({"predicates": [{"key": key, "operation": "EQUALS", "stringValue": value}]})


def _quietly() -> AbstractContextManager[object]:
    """Discard the links that the client prints, since stdout may be meant for JSON."""
    return redirect_stdout(io.StringIO())
