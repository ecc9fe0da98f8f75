import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from unittest.mock import patch

import hypothesis
import pytest

from fmixbert.cli.main import main
from fmixbert.core.process import set_up_own_process
from fmixbert.pipelines import processes

collect_ignore = ["cluster"]  # `make test-cluster` runs those, with your own servers' variables.

# Library calls then run in this process, and telemetry is off before any library is imported.
set_up_own_process()
# Every pipeline that a test runs in this process forks its tasks from one server.
processes.PRELOADED += ["great_expectations", "optuna", "pytest"]
processes._is_first_task = False

# A shell's background jobs ignore Ctrl-C, and some tests send it.
signal.signal(signal.SIGINT, signal.default_int_handler)

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50)
hypothesis.settings.load_profile("seeded")

# Tests must never reach the servers or accounts of whoever runs them.
_OWN_SERVERS = "AWS_", "MLFLOW_TRACKING_", "FMIXBERT_"
for name in [name for name in os.environ if name.startswith(_OWN_SERVERS)]:
    del os.environ[name]
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
os.environ["AWS_CONFIG_FILE"] = os.environ["AWS_SHARED_CREDENTIALS_FILE"] = os.devnull


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("FMIXBERT_HOME", str(tmp_path / "home"))
    yield tmp_path / "home"
    if mlflow := sys.modules.get("mlflow"):
        mlflow.set_tracking_uri(None)


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    from tests.builders import save_tiny_encoder

    return save_tiny_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture
def write(tmp_path):
    def write_file(content, name="reviews.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return str(path)

    return write_file


@pytest.fixture
def call(monkeypatch, capsys):
    """The command in this process: its status, stdout and stderr."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["fmixbert", *map(str, arguments)])
        capsys.readouterr()
        with patch.dict(os.environ), pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


def free_ports(count):
    with ExitStack() as stack:
        servers = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [server.getsockname()[1] for server in servers]


@contextmanager
def serving(command, folder, probe, **options):
    """A server in a process group of its own, once `probe` stops raising."""
    with (folder / "server.log").open("w") as log:
        process = subprocess.Popen(
            command, cwd=folder, stdout=log, stderr=log, start_new_session=True, **options
        )
    try:
        for _ in range(240):
            with suppress(Exception):
                probe()
                break
            time.sleep(0.25)
        else:
            pytest.fail((folder / "server.log").read_text()[-3000:])
        yield
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def require(program):
    if not shutil.which(program):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not on the PATH")


@pytest.fixture(scope="session")
def postgres_server():
    """PostgreSQL on loopback. Yields its address."""
    import psycopg

    require("postgres")
    (port,) = free_ports(1)
    address = f"postgresql://test@127.0.0.1:{port}/postgres"
    # It refuses to run as root, and another user cannot enter pytest's own folders.
    with tempfile.TemporaryDirectory(dir="/tmp") as scratch:
        user = "nobody" if os.getuid() == 0 else None
        if user:
            shutil.chown(scratch, user)
        create = [
            "initdb",
            "--username=test",
            "--auth=trust",
            "--no-sync",
            "--encoding=UTF8",
            "data",
        ]
        subprocess.run(create, cwd=scratch, user=user, check=True, capture_output=True)
        command = ["postgres", "-D", "data", "-F", "-h", "127.0.0.1", "-p", str(port), "-k", ""]
        with serving(command, Path(scratch), lambda: psycopg.connect(address).close(), user=user):
            yield address


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    """SeaweedFS on loopback. Yields the variables that point boto3 at it."""
    import boto3
    from botocore.config import Config

    require("weed")
    folder = tmp_path_factory.mktemp("s3")
    keys = {"accessKey": "test", "secretKey": uuid.uuid4().hex}
    identity = {
        "name": "test",
        "credentials": [keys],
        "actions": ["Admin", "Read", "Write", "List"],
    }
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    names = [
        f"{part}.{kind}"
        for part in ("master", "volume", "filer", "s3")
        for kind in ("port", "port.grpc")
    ]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    command = [
        *("weed", "server", f"-dir={folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3"),
        *("-master.telemetry=false", "-master.peers=none", "-s3.port.iceberg=0", "-volume.max=100"),
        *("-s3.config=s3.json", "-master.volumeSizeLimitMB=64"),
        *(f"-{name}={port}" for name, port in ports.items()),
    ]
    variables = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports['s3.port']}",
        "AWS_ACCESS_KEY_ID": keys["accessKey"],
        "AWS_SECRET_ACCESS_KEY": keys["secretKey"],
        "AWS_DEFAULT_REGION": "us-east-1",
    }
    client = boto3.client(
        "s3",
        "us-east-1",
        endpoint_url=variables["AWS_ENDPOINT_URL"],
        aws_access_key_id=keys["accessKey"],
        aws_secret_access_key=keys["secretKey"],
        config=Config(retries={"max_attempts": 0}),
    )
    with serving(command, folder, lambda: client.create_bucket(Bucket="reviews")):
        yield variables


@pytest.fixture
def bucket(s3_server, monkeypatch):
    """An empty prefix on the test server."""
    from fmixbert.data import s3

    for name, value in s3_server.items():
        monkeypatch.setenv(name, value)
    s3._shared_client.cache_clear()
    yield f"s3://reviews/{uuid.uuid4().hex}"
    s3._shared_client.cache_clear()


@pytest.fixture
def mlflow_server(bucket, tmp_path, monkeypatch):
    """A real tracking server that keeps its artifacts in S3."""
    import requests

    (port,) = free_ports(1)
    url = f"http://127.0.0.1:{port}"
    command = [
        *(sys.executable, "-m", "mlflow", "server", "--host", "127.0.0.1", "--port", str(port)),
        *("--workers", "1", "--backend-store-uri", "sqlite:///server.db"),
        *("--artifacts-destination", f"{bucket}/artifacts"),
    ]
    variables = {**os.environ, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with serving(
        command, tmp_path, lambda: requests.get(f"{url}/health", timeout=1), env=variables
    ):
        monkeypatch.setenv("MLFLOW_TRACKING_URI", url)
        yield url
