"""A server parses a pipeline strictly, with its own protos. These are those of KFP 2.15."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from fmixbert.api.submission import Plan

PROFILE = Path(__file__).parents[2] / "infra" / "profiles" / "gke.yaml"
OLDEST_KFP = Path(sys.prefix, "oldest-kfp")  # `make install` puts them here.
PARSE = """
import sys, types, yaml
from google.protobuf.json_format import ParseDict

# Only the generated modules are wanted, and not the rest of the client that their packages import.
for name in ("kfp", "kfp.kubernetes"):
    sys.modules[name] = types.ModuleType(name)
    sys.modules[name].__path__ = [f"{sys.argv[1]}/{name.replace('.', '/')}"]
from kfp.kubernetes.kubernetes_executor_config_pb2 import KubernetesExecutorConfig
from kfp.pipeline_spec import pipeline_spec_pb2 as protos

for file in sys.argv[2:]:
    pipeline, platform = yaml.safe_load_all(open(file))
    ParseDict(pipeline, protos.PipelineSpec())
    ParseDict(pipeline["deploymentSpec"], protos.PipelineDeploymentConfig())
    ParseDict(platform, protos.PlatformSpec())
    for pod in platform["platforms"]["kubernetes"]["deploymentSpec"]["executors"].values():
        ParseDict(pod, KubernetesExecutorConfig())
"""


def parse(*files):
    if not OLDEST_KFP.exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{OLDEST_KFP} is missing")
    command = [sys.executable, "-c", PARSE, OLDEST_KFP, *files]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_every_pipeline_parses(tmp_path):
    for kind in ("train", "tune", "study", "monitor"):
        Plan.of(kind, {"profile": PROFILE}).compile(tmp_path / f"{kind}.yaml")
    Plan.of("train", {"profile": PROFILE}).compile(tmp_path / "weekly.yaml", is_scheduled=True)
    parsed = parse(*tmp_path.glob("*.yaml"))
    assert parsed.returncode == 0, parsed.stderr


def test_a_field_of_a_later_release_does_not(tmp_path):
    Plan.of("train", {}).compile(file := tmp_path / "train.yaml")
    pipeline, platform = yaml.safe_load_all(file.read_text())
    pipeline["root"]["dag"]["tasks"]["ingest"]["retryPolicy"]["policy"] = "POLICY_ALWAYS"
    file.write_text(yaml.safe_dump_all([pipeline, platform]))
    assert 'no field named "policy"' in parse(file).stderr
