"""`tune`, `study` and `monitor`."""

import json

import polars as pl
import pytest
from tests.cluster.harness import QUICK, Command

from fmixbert.data import s3
from fmixbert.data.example import synthetic_reviews
from fmixbert.tracking.registry import Registry


@pytest.fixture(scope="module")
def tuned(cluster):
    options = f"--wait --json --pipeline tune {QUICK} --set tune.trials=2"
    return cluster.start("submit", options).json()


def test_tune(cluster, tuned):
    assert Registry(cluster.name).champion() == tuned["model_version"]
    assert len(tuned["search"]["trials"]) == 2
    assert not cluster.mlflow_runs("status = 'RUNNING'")


def test_study(cluster):
    grid = "--set study.methods=[bert] --set study.ratios=[1,4] --set study.seeds=1"
    options = (
        f"--wait --pipeline study --set train.teacher_max_steps=10 --set train.max_steps=10 {grid}"
    )
    stdout = cluster.start("submit", options, shards=2).ends_with(0).stdout
    assert "1:4" in stdout
    assert "failed" not in stdout
    assert not cluster.mlflow_runs("status = 'RUNNING'")


@pytest.mark.usefixtures("tuned")
def test_monitor_equals_a_local_run(cluster):
    data = f"{cluster.bucket}/new"
    for seed in (1, 2):  # Enough to give both shards work.
        reviews = synthetic_reviews(1200, 0, 300, seed=seed).drop("meant")
        s3.put(f"{data}/{seed}.csv", reviews.write_csv().encode())
    result = cluster.start("submit", "--wait --json --pipeline monitor", data, shards=2).json()
    arguments = ["monitor", data, "--json", "--set", f"name={cluster.name}"]
    local = Command(arguments, None, cluster.folder).json()
    for key in ("rows", "flagged", "negative_share", "drift"):
        assert json.dumps(result[key]) == json.dumps(local[key])
    parts = [pl.read_parquet(s3.get(one)) for one in s3.list_objects(result["predictions"])]
    assert len(parts) > 1
    assert pl.concat(parts).height == result["rows"]
    assert b"<html" in s3.get(result["report"])
