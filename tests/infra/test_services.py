"""The MLflow Deployment's own command, on a real PostgreSQL that databases.sql has prepared."""

import os
import sys
from pathlib import Path
from urllib.parse import urlsplit

import optuna
import psycopg
import pytest
import requests
from mlflow import MlflowClient
from tests.conftest import free_ports, serving
from tests.infra.tools import ROOT, output, rendered, slow

from fmixbert.data import s3

pytestmark = slow


@pytest.fixture(scope="module")
def database(postgres_server):
    passwords = {"MLFLOW_PASSWORD": "one", "OPTUNA_PASSWORD": "it's another"}
    script = ROOT / "infra/k8s/services/databases.sql"
    command = "psql", postgres_server, "--set=ON_ERROR_STOP=1", f"--file={script}"
    output(*command, env={**os.environ, **passwords})
    return f"127.0.0.1:{urlsplit(postgres_server).port}"


def test_optuna_s_account_holds_a_search_and_cannot_open_the_registry(database):
    storage = f"postgresql://optuna@{database}/optuna"
    optuna.create_study(study_name="search", storage=storage)
    assert optuna.get_all_study_names(storage) == ["search"]
    with pytest.raises(psycopg.OperationalError, match="permission denied"):
        psycopg.connect(f"postgresql://optuna@{database}/mlflow")


def test_mlflow_starts_answers_to_its_names_and_stores_in_s3(database, bucket, tmp_path, write):
    (container,) = rendered()["Deployment", "mlflow"]["spec"]["template"]["spec"]["containers"]
    (port,) = free_ports(1)
    url, line = f"http://127.0.0.1:{port}", " ".join(container["command"])
    for there, here in {
        "0.0.0.0": "127.0.0.1",
        "--port=5000": f"--port={port}",
        "postgres:5432": database,
        "$(ARTIFACTS)": bucket,
    }.items():
        assert there in line
        line = line.replace(there, here)
    variables = {one["name"]: one["value"] for one in container["env"] if "value" in one}
    variables["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

    def probe():
        # The kubelet names the pod's address, which is not among the allowed hosts.
        path = container["readinessProbe"]["httpGet"]["path"]
        requests.get(url + path, headers={"Host": "10.1.2.3:5000"}, timeout=1).raise_for_status()

    def status(host):
        search = f"{url}/api/2.0/mlflow/experiments/search?max_results=1"
        return requests.get(search, headers={"Host": host}, timeout=30).status_code

    with serving(line.split(), tmp_path, probe, env={**os.environ, **variables}):
        hosts = "mlflow:5000", "mlflow.fmixbert-system.svc:5000", "shop.example:5000"
        assert [status(host) for host in hosts] == [200, 200, 403]
        client = MlflowClient(url)
        run = client.create_run(client.create_experiment("reviews"))
        client.log_artifact(run.info.run_id, write("report", "report.html"))
    assert [s3.get(uri) for uri in s3.list_objects(bucket)] == [b"report"]
