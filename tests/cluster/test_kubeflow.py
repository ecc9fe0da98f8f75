"""Every pipeline and every kind of failure, on a real Kubeflow. They share one model, in order."""

import json
import time

import polars as pl
import pytest
from tests.cluster.harness import QUICK, SLOW, Command, until

from fmixbert.core import task_log
from fmixbert.data import s3
from fmixbert.tracking.registry import Registry
from fmixbert.tracking.store import connect

NOWHERE = {"cpu": {"nodes": {"fmixbert/pool": "none-such"}}, "gpu": None}
STEPS = "ingest", "filter", "back-translate", "split-by-ratio", "train-fmix", "evaluate", "register"


def test_bad_input_is_ours_to_explain_and_is_tried_once(cluster):
    command = cluster.start("retrain", f"{QUICK} --rating score").ends_with(2)
    assert "ingest: " in command.stderr
    assert "no column 'score'" in command.stderr
    time.sleep(45)  # A retry would have started by now.
    assert len(cluster.attempts(command.run_id, "ingest")) == 1
    assert "Traceback" not in cluster.log(command.run_id, "ingest")
    assert not cluster.mlflow_runs("status = 'RUNNING'")


def test_an_empty_address_is_not_submitted(cluster):
    before = len(cluster.runs())
    assert "nothing at" in cluster.start("submit", data=f"{cluster.data}s").ends_with(2).stderr
    assert len(cluster.runs()) == before


def test_a_kill_for_memory_names_the_profiles_key(cluster):
    tasks = {"ingest": {"memory": "150Mi", "retries": 0}}
    command = cluster.start("submit", f"--wait {QUICK}", tasks=tasks).ends_with(1)
    assert "150Mi of memory. Raise tasks.ingest.memory" in command.stderr


@pytest.mark.parametrize(
    ("profile", "words"),
    [
        ({"secret": "none-such"}, "the Secret none-such does not exist"),
        (
            {"images": dict.fromkeys(["cpu", "cuda"], "127.0.0.1:1/absent")},
            "the image 127.0.0.1:1/absent cannot be pulled",
        ),
        ({"pools": NOWHERE}, "no node fits it"),
    ],
    ids=["secret", "image", "node"],
)
def test_an_obstacle_is_named_within_a_minute_and_a_stopped_run_stays_so(cluster, profile, words):
    command = cluster.start("submit", f"--wait {QUICK}", **profile)
    until(lambda: cluster.attempts(command.run_id, "ingest"), "the pod")
    command.says(words, seconds=60)
    assert command.process.poll() is None
    cluster.kubeflow.stop(command.run_id)
    assert "was cancelled" in command.ends_with(1).stderr
    assert "Retrying" not in command.stderr


def test_a_run_without_a_node_ends_at_its_deadline(cluster):
    command = cluster.start("submit", f"--wait {QUICK}", pools=NOWHERE, deadline_hours=0.02)
    assert "deadline of 1m 12s while ingest was waiting: no node" in command.ends_with(1).stderr
    assert cluster.final_state(command.run_id) != "SUCCEEDED"


def test_the_server_keeps_the_deadline_with_nobody_waiting(cluster):
    if cluster.kubeflow.release < (2, 17):
        pytest.skip("this server has no deadlines")
    run = cluster.start("submit", f"--json {QUICK}", pools=NOWHERE, deadline_hours=0.01).json()
    assert cluster.final_state(run["run_id"]) == "FAILED"


def test_lost_pods_resume_and_give_one_version_and_a_dead_run_is_closed(cluster):
    # A run that dies with nothing left to close its MLflow run.
    tasks = {"train-fmix": {"retries": 0}}
    dead = cluster.start("submit", f"--json {SLOW} --set seed=1", tasks=tasks).json()["run_id"]
    cluster.signal(cluster.training_pod(dead, "progress"), "-KILL -1")
    assert cluster.final_state(dead) == "FAILED"
    assert cluster.mlflow_runs(f"tags.kubeflow_run_id = '{dead}' and status = 'RUNNING'")

    command = cluster.start("submit", f"--wait --json {SLOW}", only_the_token=True)
    cluster.lose_both_kinds_of_pod(command.run_id)
    result = command.json()
    assert command.stderr.count("lost its pod") == 2
    assert Registry(cluster.name).versions() == {1: result["mlflow_run_id"]}
    assert (result["model_version"], result["promoted"]) == (1, True)
    assert not cluster.mlflow_runs("status = 'RUNNING'")

    tracked = connect().get_run(result["mlflow_run_id"]).data
    assert result["metrics"]["natural"]["mcc"] == pytest.approx(tracked.metrics["test_natural_mcc"])
    assert tracked.tags["kubeflow_run_url"] == result["url"]
    assert result["mlflow_url"] in cluster.log(command.run_id, "train-fmix")
    assert "carrying on from step" in cluster.log(command.run_id, "train-fmix")
    for step in STEPS:
        command.says(rf"(?s)\n{step} +started\n.*{step} +\d")
        log = cluster.log(command.run_id, step)
        ours = log[log.index("[fmixbert]") : log.rindex("[fmixbert]")].splitlines()
        assert [line for line in ours if not line.startswith("[fmixbert]")] == []
        assert task_log.entries(log)[-1].label == "done"


def test_retrain_and_a_schedule_share_one_record(cluster):
    stdout = cluster.start("retrain", QUICK).ends_with(0).stdout
    versions = Registry(cluster.name).versions()
    assert f"{cluster.name} version {max(versions)} is" in stdout
    assert "report.html" in stdout
    assert cluster.start("retrain", f"--json {QUICK}").json()["skipped"]

    before = len(cluster.runs())
    cluster.start("schedule", f"--cron '* * * * *' {QUICK}").ends_with(0)
    unchanged = until(lambda: cluster.runs()[before:], "a scheduled run")[0].run_id
    assert cluster.final_state(unchanged) == "SUCCEEDED"
    assert "as at the last retraining" in cluster.log(unchanged, "check-for-changes")
    assert Registry(cluster.name).versions() == versions


def test_a_replaced_schedule_lets_its_run_finish_and_does_not_overlap_it(cluster):
    def schedule(cron):
        return cluster.start("schedule", f"--json --cron '{cron}' {SLOW} --set seed=2").json()

    def runs_of(recurring):
        identifier = recurring["recurring_run_id"]
        return [run.run_id for run in cluster.runs() if run.recurring_run_id == identifier]

    versions = Registry(cluster.name).versions()
    first = schedule("* * * * *")
    training, *_ = until(lambda: runs_of(first), "a scheduled run")
    until(lambda: cluster.attempts(training, "ingest"), "its second step")
    second = schedule("0-59 * * * *")
    assert second["change"] == "updated"
    assert [one.status for one in cluster.schedules()].count("ENABLED") == 1
    overlapping, *_ = until(lambda: runs_of(second), "the new schedule's run")
    schedule("@yearly")  # Further runs would only slow the rest.
    assert cluster.final_state(overlapping) == "SUCCEEDED"
    assert "under way" in cluster.log(overlapping, "check-for-changes")
    if cluster.retries_every_loss:
        cluster.lose_both_kinds_of_pod(training)
    assert cluster.final_state(training) == "SUCCEEDED"
    assert len(Registry(cluster.name).versions()) == len(versions) + 1


def test_tune(cluster):
    options = f"--wait --json --pipeline tune {QUICK} --set tune.trials=2"
    result = cluster.start("submit", options).json()
    assert result["model_version"] == max(Registry(cluster.name).versions())
    assert len(result["search"]["trials"]) == 2
    assert not cluster.mlflow_runs("status = 'RUNNING'")


def test_study(cluster):
    grid = "--set study.methods=[bert] --set study.ratios=[1,4] --set study.seeds=1"
    options = (
        f"--wait --pipeline study --set train.teacher_max_steps=10 --set train.max_steps=10 {grid}"
    )
    stdout = cluster.start("submit", options, shards=2).ends_with(0).stdout
    assert "1:4" in stdout
    assert "failed" not in stdout
    assert not cluster.mlflow_runs("status = 'RUNNING'")


def test_monitor_equals_a_local_run(cluster):
    result = cluster.start("submit", "--wait --json --pipeline monitor", shards=2).json()
    arguments = ["monitor", cluster.data, "--json", "--set", f"name={cluster.name}"]
    local = Command(arguments, None, cluster.folder).json()
    for key in ("rows", "flagged", "negative_share", "drift"):
        assert json.dumps(result[key]) == json.dumps(local[key])
    parts = [pl.read_parquet(s3.get(one)) for one in s3.list_objects(result["predictions"])]
    assert pl.concat(parts).height == result["rows"]
    assert b"<html" in s3.get(result["report"])
