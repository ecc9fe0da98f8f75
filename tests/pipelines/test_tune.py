"""A search as on a cluster: tasks that share S3, an MLflow server and PostgreSQL, but no disk."""

import json
from pathlib import Path

import mlflow
import optuna
from tests.builders import as_options, quick_assignments

from fmixbert.core.home import STORAGE_VARIABLE
from fmixbert.data import s3
from fmixbert.data.example import synthetic_reviews
from fmixbert.settings.layers import load_settings


def test_a_search_killed_at_trial_3_of_4_resumes_and_ships_its_best(
    call, pods, mlflow_server, postgres_server, bucket, tiny_encoder, monkeypatch
):
    monkeypatch.setenv(STORAGE_VARIABLE, postgres_server)
    reviews = synthetic_reviews(700, 300, 300, unrated_share=0.1).drop("meant")
    s3.put(f"{bucket}/export/a.jsonl", reviews.write_ndjson().encode())
    options = as_options(
        [*quick_assignments(tiny_encoder), "data.classes=3", "name=resumed", "method=f_mixbert"]
    )
    arguments = ["tune", f"{bucket}/export", "--trials", 4, "--also", "learning_rate", "--json"]
    pods.all_lost_after = "trial 2 ("
    status, _, stderr = call(*arguments, *options)
    assert status == 1, stderr
    assert pods.started["finish_search"] == 0
    pods.restore()
    status, stdout, stderr = call(*arguments, *options)
    assert status == 0, stderr
    assert "of them already done" in "".join(pods.logs)
    result = json.loads(stdout)
    assert result["metrics"]["balanced"]["macro_f1"] > 0.7

    trials, best = result["search"]["trials"], result["search"]["best"]
    assert len({str(one["values"]) for one in trials}) == 4
    assert trials[0]["values"]["fmix.focal_gamma"] == 2.0
    assert result["search"]["gain"] == best["validation_mcc"] - trials[0]["validation_mcc"]
    assert best["validation_mcc"] == max(one["validation_mcc"] or -1 for one in trials)
    (name,) = (one for one in optuna.get_all_study_names(postgres_server) if "resumed" in one)
    assert len(optuna.load_study(study_name=name, storage=postgres_server).trials) == 4

    client = mlflow.MlflowClient(mlflow_server)
    parent = client.get_run(result["run_id"])
    runs = {run.info.run_id: run for run in client.search_runs([parent.info.experiment_id])}
    assert set(runs) == {result["run_id"], *(one["run_id"] for one in trials)}
    assert "RUNNING" not in {run.info.status for run in runs.values()}
    assert [id for id, run in runs.items() if "test_natural_mcc" in run.data.metrics] == [
        result["run_id"]
    ]
    assert parent.data.metrics["validation_mcc"] == best["validation_mcc"]
    weights = [one for one in s3.list_objects(f"{bucket}/artifacts") if one.endswith("safetensors")]
    assert len(weights) == 2  # the best trial's, and the registered copy

    reusable = load_settings(file=Path(result["settings"]))
    tried = runs[best["run_id"]].data.params
    assert reusable.tune.trials == 0
    assert str(reusable.train.learning_rate) == tried["train.learning_rate"]
    assert str(reusable.fmix.focal_alpha) == tried["fmix.focal_alpha"]
    assert "<h3>History</h3><svg" in Path(result["report"]).read_text(encoding="utf-8")
