"""Runs that fail, or cannot start."""

import re
import time

import pytest
from tests.cluster.harness import QUICK, until

NOWHERE = {"cpu": {"nodes": {"fmixbert/pool": "none-such"}}, "gpu": None}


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
    ("profile", "in_the_pod", "words"),
    [
        (
            {"secret": "none-such"},
            "CreateContainerConfigError",
            "the Secret none-such does not exist",
        ),
        (
            {"images": dict.fromkeys(["cpu", "cuda"], "127.0.0.1:1/absent")},
            "ErrImagePull|ImagePullBackOff",
            "the image 127.0.0.1:1/absent.* cannot be pulled",
        ),
        ({"pools": NOWHERE}, "Unschedulable", "no node fits it"),
    ],
    ids=["secret", "image", "node"],
)
def test_an_obstacle_is_named_within_a_minute_and_a_stopped_run_stays_so(
    cluster, profile, in_the_pod, words
):
    command = cluster.start("submit", f"--wait {QUICK}", **profile)
    query = "get", "pods", "--selector", f"pipeline/runid={command.run_id}", "--output", "yaml"
    until(lambda: re.search(in_the_pod, cluster.kubectl(*query)), in_the_pod)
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
