"""One MLflow run for each pipeline run, with a child for each baseline, trial or cell."""

import json
import operator
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Dataset, DatasetInput, InputTag, Metric, Param, RunTag
from mlflow.entities import Run as StoredRun
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from optuna import TrialPruned
from requests import HTTPError

from fmixbert.core.errors import described, redacted
from fmixbert.core.home import REPORT
from fmixbert.core.lineage import Lineage
from fmixbert.core.links import MLFLOW_URL_VARIABLE, Links
from fmixbert.core.progress import note
from fmixbert.evaluation.records import TrainingRecord
from fmixbert.methods import METHODS
from fmixbert.settings import Settings
from fmixbert.settings.documents import flatten
from fmixbert.settings.layers import as_yaml
from fmixbert.tracking.identity import provenance
from fmixbert.tracking.leases import PARENT, own_kubeflow_run, own_kubeflow_tags
from fmixbert.tracking.outbox import sending
from fmixbert.tracking.store import (
    FORBIDDEN,
    MISSING,
    connect,
    experiment_id,
    ignoring,
    pages,
    tracking_uri,
)

_NAME = "mlflow.runName"
_CREATED_FOR = "created_for"


@dataclass(frozen=True)
class Run:
    client: MlflowClient
    id: str
    send: Callable[[Callable[[], object]], object] = operator.call  # or an outbox's `put`

    def log_metrics_at(self, step: int, measured: Mapping[str, float]) -> None:
        now = int(time.time() * 1000)
        metrics = [Metric(*item, now, step) for item in measured.items()]
        self.send(lambda: self.client.log_batch(self.id, metrics))

    def set_tags(self, tags: Mapping[str, str]) -> None:
        if entities := [RunTag(*item) for item in tags.items()]:
            self.send(lambda: self.client.log_batch(self.id, tags=entities))

    def links(self, site: str | None = None) -> Links:
        """Return the addresses of the run and its report, as people reach the server."""
        site = (site or os.environ.get(MLFLOW_URL_VARIABLE) or redacted(tracking_uri())).rstrip("/")
        experiment = self.client.get_run(self.id).info.experiment_id
        return Links(
            mlflow_url=f"{site}/#/experiments/{experiment}/runs/{self.id}",
            report=f"{site}/get-artifact?run_id={self.id}&path={REPORT}",
        )

    def log_params(self, nested: Mapping[str, Any]) -> None:
        params = [Param(name, str(value)) for name, value in flatten(nested)]
        self.client.log_batch(self.id, params=params)

    def log_training(self, record: TrainingRecord) -> None:
        pool = sum(record.guesses.values())
        shares = {
            f"pool_share_{name}": count / pool for name, count in record.guesses.items() if pool
        }
        kept = {"best_step": record.best_step, "validation_mcc": record.validation_mcc}
        self.log_metrics_at(record.best_step, shares | kept)
        self.set_tags({"hardware": record.hardware, "collapsed": str(record.collapsed).lower()})
        if embedder := record.embedder:
            self.set_tags({"embedder": f"{embedder.name}@{embedder.revision}"})

    def log_files(self, report: str, folders: Sequence[Path]) -> None:
        self.client.log_text(self.id, report, REPORT)
        for folder in folders:
            self.client.log_artifacts(self.id, str(folder))

    def delete_artifacts(self, path: str) -> None:
        """Delete files to save room, if the account may. That takes MANAGE, and a run only EDIT."""
        if self.client.list_artifacts(self.id, path):
            location = self.client.get_run(self.id).info.artifact_uri
            try:
                get_artifact_repository(location, self.client.tracking_uri).delete_artifacts(path)
            except HTTPError as error:
                if error.response is None or error.response.status_code != HTTPStatus.FORBIDDEN:
                    raise

    def children(self, named: str | None = None) -> dict[str, StoredRun]:
        """Return the newest child run of each name, or only the one that is `named`."""
        experiment = self.client.get_run(self.id).info.experiment_id
        query = f"tags.{PARENT} = '{self.id}'" + (f" and tags.{_NAME} = '{named}'" if named else "")
        found = pages(self.client.search_runs, [experiment], query)
        oldest_first = sorted(found, key=lambda run: run.info.start_time)
        return {run.info.run_name: run for run in oldest_first}

    def discard(self) -> None:
        """Move an unfinished attempt to MLflow's deleted runs, as another takes its place."""
        info = self.client.get_run(self.id).info
        if info.lifecycle_stage == "active":
            if info.status == "RUNNING":
                self.client.set_terminated(self.id, "KILLED")
            with ignoring(FORBIDDEN):  # Without MANAGE it stays, as a killed run.
                self.client.delete_run(self.id)


@contextmanager
def new_run(
    settings: Settings,
    lineage: Lineage,
    name: str | None = None,
    parent: str | None = None,
    tags: Mapping[str, str] | None = None,
) -> Iterator[Run]:
    """Create a run, and end it with the block. By default its name gives the method and the data.

    A child replaces an earlier attempt with its name. MLflow is asked for that attempt, since a
    kill can come before its id is written down elsewhere.
    """
    client, tags = connect(), dict(tags or {})
    name = name or _title(settings, lineage)
    if parent:
        tags[PARENT] = parent
        for earlier in Run(client, parent).children(named=name).values():
            Run(client, earlier.info.run_id).discard()
    with resumed_run(_create(client, settings, lineage, name, tags).id) as run:
        yield run


def resumable_run(settings: Settings, lineage: Lineage, kind: str, key: str) -> Run:
    """Return the parent run of a "study" or a "search" with this key, and create it if need be.

    It is running until a later step ends it.
    """
    client = connect()
    for run in pages(
        client.search_runs, [experiment_id(client, settings.name)], f"tags.{kind} = '{key}'"
    ):
        return _reopen(client, run.info.run_id)
    close_killed_runs(settings.name, _CREATED_FOR, key)
    subject = f"methods on {_export(lineage)}" if kind == "study" else _title(settings, lineage)
    created = _create(client, settings, lineage, f"{kind}: {subject}", {_CREATED_FOR: key}, kind)
    client.set_tag(created.id, kind, key)  # Last, so that only a whole run is ever resumed.
    return created


def close_killed_runs(experiment: str, tag: str, key: str) -> None:
    """End the runs with this tag, and their children, that a killed process left running."""
    client = connect()
    for killed in pages(
        client.search_runs, [experiment_id(client, experiment)], f"tags.{tag} = '{key}'"
    ):
        for run in (*Run(client, killed.info.run_id).children().values(), killed):
            if run.info.status == "RUNNING":
                client.set_terminated(run.info.run_id, "KILLED")


def is_active(run_id: str) -> bool:
    with ignoring(MISSING):
        return bool(connect().get_run(run_id).info.lifecycle_stage == "active")
    return False


@contextmanager
def resumed_run(run_id: str) -> Iterator[Run]:
    """Reopen a run, and end it with the block, so that no step leaves it running."""
    client = connect()
    _reopen(client, run_id)
    try:
        with sending() as outbox:
            yield Run(client, run_id, outbox.put)
    except (TrialPruned, KeyboardInterrupt):
        client.set_terminated(run_id, "KILLED")
        raise
    except Exception as error:
        with suppress(MlflowException):  # The first error says more than one that follows from it.
            client.set_tag(run_id, "error", described(error)[:2000])
            client.set_terminated(run_id, "FAILED")
        raise
    client.set_terminated(run_id, "FINISHED")


def _reopen(client: MlflowClient, run_id: str) -> Run:
    run = Run(client, run_id)
    run.set_tags(own_kubeflow_tags())  # First, or it could be closed as another's abandoned run.
    client.update_run(run_id, "RUNNING")
    return run


def _create(
    client: MlflowClient,
    settings: Settings,
    lineage: Lineage,
    name: str,
    tags: Mapping[str, str],
    kind: str = "training",
) -> Run:
    experiment = experiment_id(client, settings.name)
    tags = {**provenance(lineage, settings), **own_kubeflow_tags(), **tags}
    run = Run(client, client.create_run(experiment, tags=tags, run_name=name).info.run_id)
    if own_kubeflow_run() and PARENT not in tags:
        note(f"MLflow run: {run.links().mlflow_url}")
    run.log_params(_parameters(settings, kind))
    client.log_text(run.id, as_yaml(settings), "settings.yaml")
    client.log_dict(run.id, lineage.model_dump(), "lineage.json")
    client.log_inputs(run.id, [_dataset(lineage)])
    return run


def _parameters(settings: Settings, kind: str) -> dict[str, Any]:
    """Return the settings that this kind of run reads."""
    if kind == "study":
        read = settings.model_dump(exclude={"method", "baselines", "gate", "tune"})
    else:
        read = METHODS[settings.method].settings_read(settings)
        del read["study"]
    if kind == "training":
        del read["tune"]
    # A mapping's keys are the user's own words, which MLflow would not take as names.
    del read["data"]["mapping"]
    return read


def _title(settings: Settings, lineage: Lineage) -> str:
    return f"{METHODS[settings.method].title} on {_export(lineage)}"


def _export(lineage: Lineage) -> str:
    return Path(lineage.export.source).name or "reviews"


def _dataset(lineage: Lineage) -> DatasetInput:
    export = lineage.export
    dataset = Dataset(
        name=_export(lineage),
        digest=export.fingerprint[:32],
        source_type="s3" if export.source.startswith("s3://") else "local",
        source=json.dumps({"uri": export.source}),
        profile=export.model_dump_json(include={"rows", "labelled", "unlabelled", "dropped"}),
    )
    return DatasetInput(dataset, [InputTag("mlflow.data.context", "training")])
