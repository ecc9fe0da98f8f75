"""A study through kfp.local: killed, resumed, and with one method that cannot train."""

import os
from pathlib import Path
from types import SimpleNamespace

import mlflow
import polars as pl
import pytest
from safetensors.torch import load_file, save_file
from tests.builders import (
    as_options,
    fmixbert,
    json_of,
    killed_after,
    quick_assignments,
    save_tiny_encoder,
)

from fmixbert.example import synthetic_reviews

METHODS = ["bert_bt", "f_mixbert", "albert", "textcnn"]


@pytest.fixture(scope="module")
def study(tmp_path_factory, tiny_encoder):
    folder = tmp_path_factory.mktemp("study")
    reviews = synthetic_reviews(1400, 0, 500, unrated_share=0.2).drop("meant")
    reviews.with_columns(other="So, " + pl.col("review")).write_csv(folder / "reviews.csv")
    broken = save_tiny_encoder(folder / "albert", "albert") / "model.safetensors"
    save_file({name: one * float("nan") for name, one in load_file(broken).items()}, broken)
    more = [f"model.albert={broken.parent}", "data.views=other", "train.max_steps=20"]
    arguments = [
        *("study", folder / "reviews.csv", "--json", "--ratios", "1,1:5", "--seeds", 1),
        *("--methods", ",".join(METHODS), *as_options([*quick_assignments(tiny_encoder), *more])),
    ]
    variables = {**os.environ, "FMIXBERT_HOME": str(folder / "home")}
    killed_after("BERT_bt at", *arguments, env=variables)
    client = mlflow.MlflowClient(f"sqlite:///{folder}/home/mlflow.db")
    experiments = [client.get_experiment_by_name("fmixbert").experiment_id]
    before = client.search_runs(experiments, "status = 'FINISHED'")
    finished = fmixbert(*arguments, env=variables)
    runs = client.search_runs(experiments)
    return SimpleNamespace(
        client=client, before=before, runs=runs, stderr=finished.stderr, **json_of(finished)
    )


def test_a_killed_study_keeps_its_finished_cells_and_does_the_rest(study):
    assert 1 <= len(study.before) < 6
    assert f"{len(study.before)} of them already done; training will take about" in study.stderr
    assert {run.info.run_id for run in study.before} < {one["run_id"] for one in study.results}
    assert [(one["ratio"], one["method"], one["seed"]) for one in study.results] == [
        (ratio, method, 0)
        for ratio in (1, 5)
        for method in ["albert", "bert_bt", "f_mixbert", "textcnn"]
    ]


def test_a_failed_cell_is_shown_and_the_others_are_scored(study):
    assert study.failed == 2
    for one in study.results:
        if one["method"] == "albert":
            assert (one["metrics"], "diverged" in one["error"]) == (None, True)
        else:
            assert one["metrics"]["balanced"]["macro_f1"] > 0.7
            assert set(one["plain_metrics"]["natural"]) >= {"mcc", "accuracy", "negative_f1"}
    assert "Training diverged" in Path(study.report).read_text(encoding="utf-8")
    assert "| ALBERT    | failed" in Path(study.markdown).read_text(encoding="utf-8")


def test_mlflow_has_one_parent_and_a_child_for_each_cell_and_no_model(study):
    parents = [run.data.tags.get("mlflow.parentRunId") for run in study.runs]
    assert sorted(parents, key=bool) == [None, *[study.run_id] * 8]
    assert {run.info.status for run in study.runs} == {"FINISHED", "FAILED"}
    files = {one.path for one in study.client.list_artifacts(study.run_id)}
    assert files >= {"report.html", "cells.csv", "tables.md", "figures"}
    assert not study.client.search_registered_models()


def test_a_ratio_that_the_data_cannot_supply_is_refused_at_once(write):
    finished = fmixbert(
        "study", write(synthetic_reviews(900, 0, 100).drop("meant").write_csv()), "--labels", 600
    )
    (line,) = finished.stderr.splitlines()
    assert finished.returncode == 2
    assert "1:1 asks for 300 negative, 300 positive labels" in line
