import json

import pytest
import yaml
from tests.builders import fmixbert

from fmixbert.home import STORAGE_VARIABLE
from fmixbert.pipelines.local import _with_interpreter
from fmixbert.tracking.studies import MAX_CRASHES

STEPS = [
    "ingest",
    "filter",
    "back-translate",
    "split-by-ratio",
    "train-fmix",
    "evaluate",
    "register",
]
ON_GPU = {"exec-back-translate", "exec-train-fmix", "exec-evaluate"}


def compiled(folder, *options):
    finished = fmixbert("compile", "--output", folder / "pipeline.yaml", *options)
    assert finished.returncode == 0, finished.stderr
    pipeline, platform = yaml.safe_load_all((folder / "pipeline.yaml").read_text())
    containers = {
        name: one["container"] for name, one in pipeline["deploymentSpec"]["executors"].items()
    }
    return pipeline, containers, platform["platforms"]["kubernetes"]["deploymentSpec"]["executors"]


def test_the_compiled_pipeline(tmp_path):
    options = [
        "--image",
        "registry.example/f:1",
        "--gpu-node",
        "pool=gpu",
        "--shards",
        3,
        "--set",
        "seed=7",
    ]
    pipeline, containers, pods = compiled(tmp_path, *options)
    assert set(containers) == {f"exec-{step}" for step in STEPS}
    assert {one["image"] for one in containers.values()} == {"registry.example/f:1"}
    assert "pip install" not in json.dumps(containers)
    assert {name for name, one in containers.items() if "accelerator" in one["resources"]} == ON_GPU
    assert {
        name for name, pod in pods.items() if {"nodeSelector", "tolerations"} <= set(pod)
    } == ON_GPU
    for pod in pods.values():
        required = pod["secretAsEnv"][0]
        assert (required["keyToEnv"][0]["envVar"], required["optional"]) == (
            "MLFLOW_TRACKING_URI",
            False,
        )

    tasks = pipeline["root"]["dag"]["tasks"]
    assert not any(task.get("cachingOptions") for task in tasks.values())
    (loop,) = (task for task in tasks.values() if "parameterIterator" in task)
    assert loop["parameterIterator"]["items"]["raw"] == "[0, 1, 2]"
    defaults = pipeline["root"]["inputDefinitions"]["parameters"]["settings"]["defaultValue"]
    assert json.loads(defaults)["seed"] == 7


def test_the_study_fans_out_over_pods_and_retries_them(tmp_path):
    options = ["--pipeline", "study", "--set", "study.workers=6"]
    pipeline, containers, _ = compiled(tmp_path, *options)
    assert "accelerator" in containers["exec-train-cells"]["resources"]
    tasks = pipeline["root"]["dag"]["tasks"]
    (loop,) = (name for name, task in tasks.items() if "iteratorPolicy" in task)
    assert tasks[loop]["iteratorPolicy"] == {"parallelismLimit": 6}
    assert loop in tasks["report-study"]["dependentTasks"]
    cells = pipeline["components"][f"comp-{loop}"]["dag"]["tasks"]["train-cells"]
    assert cells["retryPolicy"]["maxRetryCount"] == 4 * MAX_CRASHES


def test_the_search_needs_its_database_from_the_secret(tmp_path):
    _, containers, pods = compiled(tmp_path, "--pipeline", "tune")
    needing = {name for name, pod in pods.items() if STORAGE_VARIABLE in json.dumps(pod)}
    assert needing == {"exec-start-search", "exec-run-trials", "exec-finish-search"}
    assert set(containers) - needing == {f"exec-{step}" for step in STEPS} - {"exec-train-fmix"}


def test_a_cluster_without_gpus(tmp_path):
    _, containers, _ = compiled(tmp_path, "--no-gpu")
    assert "accelerator" not in json.dumps(containers)


@pytest.mark.parametrize("interpreter", ["/my env/bin/python3"])
def test_only_the_launcher_gets_the_interpreter(interpreter):
    command = ["X=1 python3 -m kfp.dsl.executor_main", "/data/python3/a.csv"]
    expected = [f"X=1 '{interpreter}' -m kfp.dsl.executor_main", "/data/python3/a.csv"]
    assert _with_interpreter(command, interpreter) == expected
