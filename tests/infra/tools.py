"""What the infrastructure's tests share."""

import os
import subprocess
from pathlib import Path

import pytest
from ruamel.yaml import YAML
from tests.conftest import require

ROOT = Path(__file__).parents[2]

slow = pytest.mark.skipif(not os.environ.get("SLOW_TESTS"), reason="slow: make test-slow")


def attempt(*command, **options):
    return subprocess.run(
        list(map(str, command)), capture_output=True, text=True, check=False, **options
    )


def output(*command, **options):
    finished = attempt(*command, **options)
    assert finished.returncode == 0, finished.stdout[-3000:] + finished.stderr[-3000:]
    return finished.stdout


def documents(text):
    return list(YAML(typ="safe").load_all(text))


def rendered(folder=ROOT / "infra/k8s"):
    """The manifests, by kind and name."""
    require("kubectl")
    manifests = documents(output("kubectl", "kustomize", folder))
    return {(one["kind"], one["metadata"]["name"]): one for one in manifests}


def fake_program(path, script):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
