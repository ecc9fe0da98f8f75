"""Kills, outages and rivals, against a real MLflow server that keeps its artifacts in S3."""

import json
import os
import resource
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import mlflow
import pytest
from tests.builders import as_options, command_for, fmixbert, json_of, quick_assignments
from tests.conftest import free_ports
from tests.pipelines.test_compile import STEPS

import fmixbert as package
from fmixbert.example import synthetic_reviews
from fmixbert.tracking.registry import Registry


@pytest.fixture
def arguments(write, tiny_encoder):
    location = write(synthetic_reviews(900, 0, 400, unrated_share=0.1).drop("meant").write_csv())
    options = as_options([*quick_assignments(tiny_encoder), "train.checkpoint_seconds=0.1"])
    return ["run", location, "--json", *options]


def kill_when(words, arguments, home):
    """`kill -9` the command and its tasks once its events hold these words."""
    earlier = set(home.glob("runs/*"))
    with subprocess.Popen(command_for(arguments), start_new_session=True) as process:
        while not any(
            words in events.read_text()
            for events in home.glob("runs/*/events.jsonl")
            if events.parent not in earlier
        ):
            assert process.poll() is None
            time.sleep(0.005)
        os.killpg(process.pid, signal.SIGKILL)


def statuses():
    return sorted(mlflow.search_runs(experiment_names=["fmixbert"])["status"])


def test_after_a_kill_in_each_step_a_rerun_completes(arguments, home, mlflow_server):
    for step in STEPS:
        words = '"title": "F_MixBERT"' if step == "train-fmix" else f'"step": "{step}"'
        kill_when(words, arguments, home)
    finished = fmixbert(*arguments)
    assert finished.stderr.count("reused:") == 2
    assert (json_of(finished)["promoted"], list(Registry("fmixbert").versions())) == (True, [1])
    assert statuses() == ["FINISHED", "KILLED"]
    assert fmixbert("clean", "--older-than", 0).returncode == 0
    assert not [*home.glob("runs/*")]
    assert package.load().predict("A waste of money.")["sentiment"].item() == "negative"
    secret = os.environ["AWS_SECRET_ACCESS_KEY"]
    assert (
        secret not in mlflow.search_runs(experiment_names=["fmixbert"]).to_csv() + finished.stderr
    )


def test_a_disk_that_takes_no_more_and_then_two_runs_at_once(arguments, home):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    full = fmixbert(*arguments, preexec_fn=limit_files)
    assert (full.returncode, "Traceback" in full.stderr) == (1, False)
    assert "File too large" in full.stderr
    with ThreadPoolExecutor() as pool:
        results = [json_of(one) for one in pool.map(lambda _: fmixbert(*arguments), range(2))]
    assert [(one["model_version"], one["promoted"]) for one in results] == [(1, True)] * 2
    assert len(json.loads(fmixbert("models", "list", "--json").stdout)["history"]) == 1
    Registry("fmixbert")
    assert statuses() == ["FINISHED"]


def test_servers_that_are_down_are_named_and_no_password_is(arguments, home, bucket, monkeypatch):
    (port,) = free_ports(1)
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{port}")
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    assert "cannot be reached" in fmixbert("run", f"{bucket}/reviews.csv").stderr
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:hunter2@127.0.0.1:{port}")
    finished = fmixbert(*arguments)
    assert (finished.returncode, "does not answer" in finished.stderr) == (1, True)
    logs = [path.read_text() for path in home.glob("runs/*/pipeline.log")]
    assert logs
    assert "hunter2" not in "".join([*logs, finished.stderr])
