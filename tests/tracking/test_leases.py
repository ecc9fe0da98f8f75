"""MLflow runs on a cluster: outages, and the runs that dead pods leave open."""

import threading
import time

import pytest
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from tests.builders import corpus_of, lineage_of

from fmixbert.core.errors import InputError
from fmixbert.core.links import KUBEFLOW_RUN_VARIABLE, KUBEFLOW_URL_VARIABLE
from fmixbert.settings import Settings
from fmixbert.tracking import leases, outbox
from fmixbert.tracking.retrainings import Retraining
from fmixbert.tracking.runs import new_run, resumable_run
from fmixbert.tracking.store import connect

SETTINGS = Settings()
LINEAGE = lineage_of(corpus_of(["good", "bad"], [5, 1]))
UNANSWERED = MlflowException("API request to http://mlflow/api failed with exception refused")


@pytest.fixture
def in_run(monkeypatch):
    monkeypatch.setenv(KUBEFLOW_URL_VARIABLE, "https://kubeflow.example")
    return lambda name: monkeypatch.setenv(KUBEFLOW_RUN_VARIABLE, name)


@pytest.fixture
def later(monkeypatch):
    def move_on(seconds):
        now = time.time() + seconds
        monkeypatch.setattr(leases, "time", type("Clock", (), {"time": lambda: now}))

    return move_on


def status(run):
    return connect().get_run(run.id).info.status


def run_a_task():
    with leases.holding_leases(SETTINGS.name):
        pass


def test_another_run_closes_only_what_has_outlived_its_lease(in_run, later):
    local = resumable_run(SETTINGS, LINEAGE, "study", "local")
    in_run("waiting")
    between_tasks = resumable_run(SETTINGS, LINEAGE, "study", "waiting")
    run_a_task()
    in_run("killed")
    killed = resumable_run(SETTINGS, LINEAGE, "study", "killed")
    url = connect().get_run(killed.id).data.tags["kubeflow_run_url"]
    assert url == "https://kubeflow.example/#/runs/details/killed"

    in_run("next")
    runs = local, between_tasks, killed
    for seconds, expected in ((100, "RRR"), (200, "RRK"), (4000, "RKK")):
        later(seconds)
        run_a_task()
        assert "".join(status(run)[0] for run in runs) == expected
    assert status(resumable_run(SETTINGS, LINEAGE, "study", "killed")) == "RUNNING"


def test_a_failing_task_ends_its_runs_record_but_not_a_neighbours_trial(in_run):
    in_run("one")
    record = Retraining.begin(SETTINGS.name, {})
    parent = resumable_run(SETTINGS, LINEAGE, "search", "key")
    with new_run(SETTINGS, LINEAGE, "trial", parent.id) as trial:
        with pytest.raises(InputError), leases.holding_leases(SETTINGS.name):
            raise InputError
        assert [status(run) for run in (record, parent, trial)] == ["FAILED", "FAILED", "RUNNING"]


def test_a_retraining_is_under_way_for_others_until_its_lease_ends(in_run, later):
    def is_under_way():
        (record,) = Retraining.unfinished(SETTINGS.name)
        return record.is_under_way

    in_run("one")
    Retraining.begin(SETTINGS.name, {})
    assert not is_under_way()  # A retried task must not wait for itself.
    in_run("two")
    assert is_under_way()
    later(200)
    assert not is_under_way()


def test_training_goes_on_through_an_outage_and_its_metrics_arrive(monkeypatch):
    is_back, log_batch = threading.Event(), MlflowClient.log_batch

    def when_back(*arguments, **options):
        if not is_back.is_set():
            raise UNANSWERED
        log_batch(*arguments, **options)

    monkeypatch.setattr(outbox, "_PAUSE", 0.01)
    with new_run(SETTINGS, LINEAGE) as run:
        monkeypatch.setattr(MlflowClient, "log_batch", when_back)
        for step in range(20):
            run.log_metrics_at(step, {"loss": step})
        assert not connect().get_metric_history(run.id, "loss")
        is_back.set()
    assert [one.value for one in connect().get_metric_history(run.id, "loss")] == [*range(20)]


@pytest.mark.parametrize(
    ("error", "patience"), [(UNANSWERED, 0.1), (MlflowException("refused"), 1000)]
)
def test_metrics_are_never_dropped_in_silence(monkeypatch, error, patience):
    def write():
        raise error

    monkeypatch.setattr(outbox, "_PAUSE", 0.01)
    (box := outbox.Outbox()).put(write)
    with pytest.raises(MlflowException):
        box.close(patience)
