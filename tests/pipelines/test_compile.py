import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from typing import get_args
from unittest.mock import patch

import pytest
import yaml

from fmixbert.core.gpus import GPU_VARIABLE
from fmixbert.core.home import CHECKPOINTS_VARIABLE, STORAGE_VARIABLE
from fmixbert.core.process import set_up_own_process
from fmixbert.pipelines.cluster import Cluster
from fmixbert.pipelines.profile import TaskName
from fmixbert.pipelines.train import training_pipeline
from fmixbert.settings import Settings
from fmixbert.tracking.study_runs import MAX_CRASHES

STEPS = [
    "ingest",
    "filter",
    "back-translate",
    "split-by-ratio",
    "train-fmix",
    "evaluate",
    "register",
]
SEARCH = {"start-search", "run-trials", "finish-search"}
ON_GPU = {
    "train": {"back-translate", "train-fmix", "evaluate"},
    "tune": {"back-translate", *SEARCH, "evaluate"},
    "study": {"translate-draws", "train-cells"},
}
PROFILES = Path(__file__).parents[2] / "infra" / "profiles"


@pytest.fixture
def compiled(call, tmp_path):
    """The pipeline, and by name each task with its container and its pod."""

    def compile_with(*options):
        status, _, stderr = call("compile", "--output", tmp_path / "pipeline.yaml", *options)
        assert status == 0, stderr
        pipeline, platform = yaml.safe_load_all((tmp_path / "pipeline.yaml").read_text())
        dags = [
            one["dag"]
            for one in (pipeline["root"], *pipeline["components"].values())
            if "dag" in one
        ]
        nodes = {name: task for dag in dags for name, task in dag["tasks"].items()}
        pods = platform["platforms"]["kubernetes"]["deploymentSpec"]["executors"]
        return pipeline, {
            name.removeprefix("exec-"): SimpleNamespace(
                node=nodes[name.removeprefix("exec-")],
                pod=pods[name],
                variables={x["name"]: x["value"] for x in one["container"]["env"]},
                **one["container"],
            )
            for name, one in pipeline["deploymentSpec"]["executors"].items()
        }

    return compile_with


def defaults(pipeline):
    return json.loads(
        pipeline["root"]["inputDefinitions"]["parameters"]["settings"]["defaultValue"]
    )


def loop(pipeline, key="parameterIterator"):
    (found,) = (task for task in pipeline["root"]["dag"]["tasks"].values() if key in task)
    return found


@pytest.mark.parametrize("kind", ON_GPU)
def test_every_task_is_placed_bounded_and_retried(compiled, kind, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hunter2")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "http://me:hunter2@127.0.0.1:1")
    pipeline, tasks = compiled(
        *("--pipeline", kind, "--profile", PROFILES / "eks.yaml", "--preset", "full")
    )
    assert ON_GPU[kind] < set(tasks) <= set(get_args(TaskName))
    assert defaults(pipeline)["translate"]["cache"] == "s3://BUCKET/fmixbert/translations"
    for forbidden in ("hunter2", "pip install"):
        assert forbidden not in f"{pipeline} {tasks}"
    for name, task in tasks.items():
        has, retry = task.resources, task.node["retryPolicy"]
        assert has["resourceCpuRequest"] == has["resourceCpuLimit"]
        assert has["resourceCpuLimit"] == task.variables["OMP_NUM_THREADS"]
        assert has["resourceMemoryRequest"] == has["resourceMemoryLimit"]
        assert retry["maxRetryCount"] >= 2
        assert "policy" not in retry
        all_attempts = int(task.pod["activeDeadlineSeconds"]) * (retry["maxRetryCount"] + 1)
        assert int(retry["backoffMaxDuration"].removesuffix("s")) > all_attempts > 0
        assert not task.node.get("cachingOptions")
        assert task.pod["podMetadata"]["labels"] == {"app.kubernetes.io/part-of": "fmixbert"}

        (required,) = (one for one in task.pod["secretAsEnv"] if not one["optional"])
        storage = [STORAGE_VARIABLE] if name in SEARCH else []
        assert [one["envVar"] for one in required["keyToEnv"]] == ["MLFLOW_TRACKING_URI", *storage]
        trains = name in {"train-fmix", "train-cells", *SEARCH}
        checkpoints = "s3://BUCKET/fmixbert/checkpoints" if trains else None
        assert task.variables.get(CHECKPOINTS_VARIABLE) == checkpoints

        assert (GPU_VARIABLE in task.variables) == (name in ON_GPU[kind])
        if name not in ON_GPU[kind]:
            assert task.image.endswith("-cpu")
            assert not {"accelerator", "nodeSelector", "tolerations"} & {*has, *task.pod}
            continue
        assert task.image.endswith("-cuda")
        assert has["accelerator"]["resourceType"] == "nvidia.com/gpu"
        assert has["accelerator"]["resourceCount"] == "1"
        assert task.pod["nodeSelector"]["labels"] == {"fmixbert/pool": "gpu"}
        assert task.pod["tolerations"] == [
            {"key": "nvidia.com/gpu", "operator": "Exists", "effect": "NoSchedule"}
        ]
        (shared,) = task.pod["emptyDirMounts"]
        assert shared["mountPath"] == "/dev/shm"
        assert shared["medium"] == "Memory"


@pytest.mark.parametrize("profile", [[], ["--profile", PROFILES / "gke.yaml"]])
def test_options_override_the_profile(compiled, profile):
    pipeline, tasks = compiled(
        *(*profile, "--image", "registry.example/f:1", "--gpu-node", "pool=gpu", "--shards", 3),
        *("--secret", "ours", "--set", "seed=7", "--set", "translate.cache=s3://other/cache"),
    )
    assert set(tasks) == set(STEPS)
    assert {task.image for task in tasks.values()} == {"registry.example/f:1"}
    assert {one["secretName"] for x in tasks.values() for one in x.pod["secretAsEnv"]} == {"ours"}
    assert tasks["evaluate"].pod["nodeSelector"]["labels"] == {"pool": "gpu"}
    assert loop(pipeline)["parameterIterator"]["items"]["raw"] == "[0, 1, 2]"
    assert defaults(pipeline)["seed"] == 7
    assert defaults(pipeline)["translate"]["cache"] == "s3://other/cache"


def test_a_variable_in_the_profile_is_not_also_taken_from_the_secret(compiled, write):
    profile = write("environment: {AWS_DEFAULT_REGION: eu-west-1}", "profile.yaml")
    for task in compiled("--profile", profile)[1].values():
        secrets = {key["envVar"] for one in task.pod["secretAsEnv"] for key in one["keyToEnv"]}
        assert task.variables["AWS_DEFAULT_REGION"] == "eu-west-1"
        assert "AWS_ACCESS_KEY_ID" in secrets
        assert not secrets & set(task.variables)


def test_the_secrets_region_arrives_without_hiding_the_one_from_eks(compiled):
    secrets = compiled()[1]["ingest"].pod["secretAsEnv"]
    names = {key["secretKey"]: key["envVar"] for one in secrets for key in one["keyToEnv"]}
    assert "AWS_DEFAULT_REGION" not in names.values()
    with patch.dict(os.environ, {names["AWS_DEFAULT_REGION"]: "eu-north-1"}):
        set_up_own_process()
        assert os.environ["AWS_DEFAULT_REGION"] == "eu-north-1"


@pytest.mark.parametrize(("words", "has_gpu"), [("auto", False), (0, False), (10**6, True)])
def test_translation_asks_for_a_gpu_only_for_many_words(compiled, words, has_gpu):
    _, tasks = compiled("--set", f"translate.max_words={words}")
    assert ("accelerator" in tasks["back-translate"].resources) == has_gpu


def test_the_method_can_be_compiled_in(compiled):
    assert defaults(compiled("--method", "bert")[0])["method"] == "bert"


def test_gkes_spot_nodes(compiled):
    task = compiled("--profile", PROFILES / "gke.yaml")[1]["train-fmix"]
    assert task.pod["nodeSelector"]["labels"]["cloud.google.com/gke-spot"] == "true"
    assert [(one["operator"], one.get("value")) for one in task.pod["tolerations"]] == [
        ("Exists", None),
        ("Equal", "true"),
    ]
    assert task.variables["AWS_REQUEST_CHECKSUM_CALCULATION"] == "when_required"


@pytest.mark.parametrize(
    "options",
    [["--profile", PROFILES / "cpu.yaml"], ["--profile", PROFILES / "eks.yaml", "--no-gpu"]],
)
def test_a_cluster_without_gpus(compiled, options):
    _, tasks = compiled(*options)
    for word in ("accelerator", "nodeSelector", "tolerations", "cuda"):
        assert word not in str(tasks)
    assert tasks["train-fmix"].resources["cpuLimit"] > tasks["ingest"].resources["cpuLimit"]


def test_a_task_logs_nothing_but_its_own_lines(compiled, tmp_path):
    _, tasks = compiled()
    settings = Settings().model_dump_json()
    files = {"artifacts": [{"uri": str(tmp_path / "out")}]}
    given = {
        "inputs": {"parameterValues": {"data": str(tmp_path / "absent.csv"), "settings": settings}},
        "outputs": {
            "artifacts": {"reviews": files, "dropped_rows": files},
            "outputFile": str(tmp_path / "answer"),
        },
    }
    arguments = [one.replace("{{$}}", json.dumps(given)) for one in tasks["ingest"].args]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}"
    task = subprocess.run(
        [*tasks["ingest"].command, *arguments],
        env=os.environ | {"PATH": path},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    started, failed = task.stdout.splitlines()
    assert started == "[fmixbert] started: ingest"
    assert failed.startswith("[fmixbert] bad input: There is no file")


def test_one_task_can_differ_from_its_kind(compiled, write):
    profile = """
pools: {cpu: {nodes: {pool: cpu}}}
heavy: {memory: 20Gi}
tasks: {train-fmix: {gpus: 4, cpu: 16}, ingest: {hours: 0.5}}
"""
    _, tasks = compiled("--profile", write(profile, "profile.yaml"))
    trainer = tasks["train-fmix"]
    assert trainer.resources["accelerator"]["resourceCount"] == "4"
    assert trainer.resources["resourceMemoryLimit"] == "20Gi"
    assert trainer.variables["OMP_NUM_THREADS"] == "4"
    assert trainer.node["retryPolicy"] == tasks["evaluate"].node["retryPolicy"]
    assert tasks["evaluate"].resources["accelerator"]["resourceCount"] == "1"
    assert tasks["ingest"].pod["activeDeadlineSeconds"] == "1800"
    assert tasks["ingest"].pod["nodeSelector"]["labels"] == {"pool": "cpu"}


@pytest.mark.parametrize(
    ("profile", "message"),
    [
        ("bucet: s3://a", "no profile key bucet. Did you mean bucket?"),
        ("pools: {gpu: {node: {a: b}}}", "Did you mean pools.gpu.nodes?"),
        ("bucket: gs://a", "key bucket: must be an address such as s3://"),
        ("light: {memory: 8}", "key light.memory: must be a whole number with a unit"),
        ("heavy: {hours: 0}", "key heavy.hours"),
        ("namespace: My Team", "Kubernetes name"),
        ("images: {cpu: a}", "needs images.cuda"),
        (
            "tasks: {train: {cpu: 2}}",
            "key tasks.train: Input should be 'check-for-changes', 'ingest'",
        ),
        ("tasks: {evaluate: {gpus: 2}}", "only train-fmix"),
        ("environment: {HF_TOKEN: hunter2}", "HF_TOKEN looks like a credential"),
        ("environment: {HTTPS_PROXY: 'http://me:hunter2@proxy'}", "looks like a credential"),
        ("environment: ['HF_TOKEN hunter2']", "key environment"),
        ("environment: {A B: c}", "the name of an environment variable"),
        ("pools: {cpu: {nodes: {pool: a/b}}}", "a label's value"),
        ("pools: {cpu: {tolerations: [{key: 'a b'}]}}", "a Kubernetes label"),
        ("kubeflow_version: 2.5", 'must be "2.15" or a later release'),
        ("mlflow_url: http://me:hunter2@mlflow", "without a login"),
        ("pools: gpu", "key pools"),
        ("- a list", "must hold a profile"),
    ],
)
def test_a_mistake_in_a_profile_gets_one_message(call, write, tmp_path, profile, message):
    output = tmp_path / "pipeline.yaml"
    status, _, stderr = call("compile", "--output", output, "--profile", write(profile, "p.yaml"))
    (line,) = stderr.splitlines()
    assert status == 2
    assert message in line
    assert not output.exists()
    assert "hunter2" not in line


def test_the_study_fans_out_over_pods_and_retries_each_cell(compiled):
    pipeline, tasks = compiled("--pipeline", "study", "--set", "study.workers=6")
    cells = loop(pipeline, "iteratorPolicy")
    assert cells["iteratorPolicy"] == {"parallelismLimit": 6}
    assert cells["taskInfo"]["name"] in tasks["report-study"].node["dependentTasks"]
    assert tasks["train-cells"].node["retryPolicy"]["maxRetryCount"] == 5 * MAX_CRASHES


def test_settings_with_trials_compile_to_the_search(compiled):
    _, tasks = compiled("--set", "tune.trials=4")
    assert set(tasks) == {*STEPS, *SEARCH} - {"train-fmix"}


def test_one_machine_retries_no_bad_input_and_keeps_its_own_threads():
    spec = training_pipeline(Settings(), Cluster(is_one_machine=True)).pipeline_spec
    assert {task.retry_policy.max_retry_count for task in spec.root.dag.tasks.values()} == {0}
    assert "OMP_NUM_THREADS" not in str(spec)
