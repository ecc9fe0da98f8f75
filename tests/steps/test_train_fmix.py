"""The training step as in a pod: two ranks, a node that is taken away, and a retry elsewhere."""

import os
import subprocess
import sys
import time

import mlflow
import pytest
from tests.builders import corpus_of, lineage_of, quick_assignments, settings_with

from fmixbert.core.home import CHECKPOINTS_VARIABLE
from fmixbert.data import s3
from fmixbert.data.corpus import Corpus
from fmixbert.data.example import synthetic_reviews
from fmixbert.evaluation.records import TrainingRecord
from fmixbert.pretrained import pin_encoder
from fmixbert.steps.train_fmix import _automatic_ranks, train_fmix

POD = """
import sys, pathlib
from fmixbert.steps.train_fmix import train_fmix
train_fmix(sys.argv[1], *map(pathlib.Path, sys.argv[2:]))
"""


@pytest.fixture
def split(tiny_encoder, tmp_path):
    reviews = corpus_of(*synthetic_reviews(400, 0, 200).select("review", "stars"))
    lineage = lineage_of(reviews)
    lineage.encoder = pin_encoder(str(tiny_encoder))
    Corpus(reviews, lineage).save(tmp_path / "split")
    return tmp_path / "split"


@pytest.mark.parametrize(("epochs", "ranks"), [(3, 1), (2000, 4)])
def test_the_planned_steps_decide_how_many_gpus_train(epochs, ranks, split):
    settings = settings_with(
        "train.max_steps=5000", "train.batch_size=128", f"train.epochs={epochs}"
    )
    assert _automatic_ranks(8, settings, split) == ranks


def test_a_pre_empted_step_resumes_from_s3_in_another_home(
    tiny_encoder, split, bucket, tmp_path, monkeypatch, capsys
):
    monkeypatch.setenv(CHECKPOINTS_VARIABLE, bucket)
    more = "method=bert", "train.max_steps=200", "train.epochs=100", "train.checkpoint_seconds=1"
    settings = settings_with(*quick_assignments(tiny_encoder), *more)
    folders = [split, tmp_path / "model", tmp_path / "baselines"]

    on_two_ranks = settings.changed({"train.processes": 2}).model_dump_json()
    variables = os.environ | {"FMIXBERT_HOME": str(tmp_path / "lost"), "CUDA_VISIBLE_DEVICES": ""}
    with subprocess.Popen(
        [sys.executable, "-c", POD, on_two_ranks, *folders], env=variables
    ) as pod:
        while not s3.list_objects(bucket):
            assert pod.poll() is None
            time.sleep(0.05)
        pod.terminate()
    assert pod.returncode != 0
    lost = mlflow.MlflowClient(f"sqlite:///{tmp_path}/lost/mlflow.db")
    assert [run.info.status for run in lost.search_runs(["1"])] == ["KILLED"]

    # On one rank, as the retry's node may have another number of GPUs.
    train_fmix(settings.model_dump_json(), *folders)
    assert "carrying on from step" in capsys.readouterr().out
    assert TrainingRecord.load(tmp_path / "model").validation_mcc > 0.7
    assert not s3.list_objects(bucket)
