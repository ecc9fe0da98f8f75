import builtins
import time
from types import SimpleNamespace

import pytest
from kfp import client
from kfp.dsl import PipelineTask
from kfp.local import subprocess_task_handler
from kfp.local.orchestrator import task_executor
from tests.kubeflow import StandIn
from tests.pods import Pods

from fmixbert.pipelines import watching
from fmixbert.pipelines.processes import Tasks


@pytest.fixture(autouse=True)
def quick_compiling(monkeypatch):
    """KFP reads the whole call stack for each setting of a task, only to word an error."""
    monkeypatch.setattr(PipelineTask, "_ensure_container_spec_exists", lambda _: None)


@pytest.fixture
def pods(tmp_path_factory, monkeypatch):
    """Every task that kfp.local starts in this process runs as a pod would."""
    pods = Pods(tmp_path_factory.mktemp("pods"))
    monkeypatch.setattr(Tasks, "run", lambda _, **task: pods.run(**task))
    monkeypatch.setattr(subprocess_task_handler, "run_local_subprocess", pods.run)
    monkeypatch.setattr(task_executor, "time", SimpleNamespace(sleep=lambda _: None))
    monkeypatch.setattr(builtins, "print", print)  # KFP's loops leave their own in its place.
    return pods


@pytest.fixture
def kubeflow(tmp_path, monkeypatch):
    for name in (
        client.KF_PIPELINES_SA_TOKEN_ENV,
        client.client.KF_PIPELINES_IAP_OAUTH2_CLIENT_ID_ENV,
    ):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(client, "KF_PIPELINES_SA_TOKEN_PATH", str(tmp_path / "projected"))
    impatient = SimpleNamespace(**vars(time) | {"sleep": lambda _: time.sleep(0.01)})
    monkeypatch.setattr(watching, "time", impatient)
    server = StandIn()
    yield server
    server.close()
    assert not server.faults
