"""A training run that loses its pods."""

import pytest
from tests.cluster.harness import SLOW

from fmixbert.core import task_log
from fmixbert.tracking.registry import Registry
from fmixbert.tracking.store import connect

STEPS = "ingest", "filter", "back-translate", "split-by-ratio", "train-fmix", "evaluate", "register"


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
