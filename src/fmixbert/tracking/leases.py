"""Tying MLflow runs to their Kubeflow run, and closing those that a dead one left open.

A pod that is killed closes nothing. So an open run carries the time until which it counts as
alive. Its Kubeflow run's tasks keep moving that time on; once it has passed, other runs close it.
"""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from mlflow import MlflowClient
from mlflow.entities import Run as StoredRun

from fmixbert.core.links import KUBEFLOW_RUN_VARIABLE, KUBEFLOW_URL_VARIABLE, kubeflow_page
from fmixbert.tracking.store import connect, pages, retrainings_experiment

KUBEFLOW_RUN, PARENT = "kubeflow_run_id", "mlflow.parentRunId"  # tags
# Seconds:
WHILE_A_TASK_RUNS = 120
BETWEEN_TASKS = 3600  # The next one may have to wait for a node.

_ALIVE_UNTIL = "alive_until"
_RENEWAL = 30
_LAST_WORDS = 10  # that an ending task waits for MLflow


def own_kubeflow_run() -> str:
    """Return the id of the Kubeflow run that this process is a task of, or ""."""
    return os.environ.get(KUBEFLOW_RUN_VARIABLE, "")


def kubeflow_tags(run_id: str, site: str | None, seconds: int) -> dict[str, str]:
    """Return the tags that link an MLflow run to a Kubeflow run, and lease it for `seconds`."""
    tags = {KUBEFLOW_RUN: run_id, _ALIVE_UNTIL: _in(seconds)}
    if site:
        url = kubeflow_page(site, "runs", run_id)
        tags |= {"kubeflow_run_url": url, "mlflow.note.content": f"[The run on Kubeflow](<{url}>)"}
    return tags


def own_kubeflow_tags() -> dict[str, str]:
    """Return `kubeflow_tags` for this task, or none outside Kubeflow."""
    run_id, site = own_kubeflow_run(), os.environ.get(KUBEFLOW_URL_VARIABLE)
    return kubeflow_tags(run_id, site, WHILE_A_TASK_RUNS) if run_id else {}


def is_alive_elsewhere(run: StoredRun) -> bool:
    """Return whether another Kubeflow run holds a lease on this open run."""
    tags = run.data.tags
    is_anothers = tags.get(KUBEFLOW_RUN, own_kubeflow_run()) != own_kubeflow_run()
    return bool(is_anothers and float(tags.get(_ALIVE_UNTIL, 0)) > time.time())


def close_runs_of(model: str, kubeflow_run: str, status: str) -> None:
    """End the MLflow runs that a Kubeflow run, which is over, has left open."""
    client = connect()
    for run in _open_runs(client, model):
        if run.data.tags[KUBEFLOW_RUN] == kubeflow_run:
            client.set_terminated(run.info.run_id, status)


@contextmanager
def holding_leases(model: str) -> Iterator[None]:
    """Keep this Kubeflow run's open runs alive during a task, and fail them if the task fails.

    It works in the background, so an outage of MLflow holds up nothing.
    """
    succeeded, ended = threading.Event(), threading.Event()

    def hold() -> None:
        while not ended.is_set():
            with suppress(Exception):  # The task's own calls report what is wrong.
                _renew(model, WHILE_A_TASK_RUNS)
            ended.wait(_RENEWAL)
        with suppress(Exception):
            if succeeded.is_set():
                _renew(model, BETWEEN_TASKS)
            else:
                _fail_own_runs(model)

    holder = threading.Thread(target=hold, daemon=True)
    holder.start()
    try:
        yield
        succeeded.set()
    finally:
        ended.set()
        holder.join(_LAST_WORDS)


def _renew(model: str, seconds: int) -> None:
    """Renew this Kubeflow run's leases, and close others' runs whose lease has run out."""
    client = connect()
    for run in _open_runs(client, model):
        if run.data.tags[KUBEFLOW_RUN] == own_kubeflow_run():
            client.set_tag(run.info.run_id, _ALIVE_UNTIL, _in(seconds))
        elif not is_alive_elsewhere(run):
            client.set_terminated(run.info.run_id, "KILLED")


def _fail_own_runs(model: str) -> None:
    """End this Kubeflow run's top-level runs. A retry reopens them, and a child may be in use."""
    client = connect()
    for run in _open_runs(client, model):
        tags = run.data.tags
        if tags[KUBEFLOW_RUN] == own_kubeflow_run() and PARENT not in tags:
            client.set_terminated(run.info.run_id, "FAILED")


def _open_runs(client: MlflowClient, model: str) -> list[StoredRun]:
    found = map(client.get_experiment_by_name, (model, retrainings_experiment(model)))
    experiments = [one.experiment_id for one in found if one]
    query = f"status = 'RUNNING' and tags.{KUBEFLOW_RUN} != ''"
    return list(pages(client.search_runs, experiments, query)) if experiments else []


def _in(seconds: int) -> str:
    return str(round(time.time()) + seconds)
