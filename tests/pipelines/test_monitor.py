"""The monitor pipeline, in pods that share no disk, against the local command."""

import json
from dataclasses import replace
from pathlib import Path

import polars as pl
import pytest
import yaml
from kfp import components, local
from kfp.local import subprocess_task_handler
from mlflow.artifacts import load_dict
from tests.monitoring.shop import reviews, save_model
from tests.serving.models import keyword_scorer, register

import fmixbert
from fmixbert.api.cluster import Plan
from fmixbert.core.errors import InputError
from fmixbert.core.text import CLEANING_VERSION, Cleaning
from fmixbert.data import s3
from fmixbert.data.spool import spool_export
from fmixbert.pipelines.inputs import check_for_pods, uploaded
from fmixbert.settings import Settings
from fmixbert.tracking.packaging import save_model as package
from fmixbert.tracking.registry import Registry
from fmixbert.tracking.store import connect

COLUMNS = {"slice": ["shop"], "date": "day", "id": "number"}
ADDRESSES = {"report", "to_label", "predictions", "run_id"}


@pytest.fixture
def registry(bucket, tmp_path, monkeypatch):
    """Version 1 is the champion, and version 2 gives the opposite answers."""
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/tracking.db")
    experiment = connect().create_experiment("fmixbert", f"{bucket}/mlflow")
    registry, model = Registry("fmixbert"), save_model(tmp_path / "first" / "checkpoint")
    package(model, ["negative", "positive"], tmp_path / "packaged", None)
    registry.add_version(tmp_path / "packaged", connect().create_run(experiment).info.run_id, {})
    register(keyword_scorer(sign=-1), tmp_path)
    registry.set_alias("champion", 1)
    return registry


@pytest.fixture
def export(write):
    """One file of two parts, with texts that repeat in both, some of them from training."""
    at, repeated = pl.int_range(pl.len()), reviews(6000).head(100)
    fault = (at % 12).replace_strict({0: ", zip broke", 1: ", arrived late"}, default="")
    new = reviews(2800, 0.2, seed=1).with_columns(
        review=pl.when(stars=1).then(pl.col("review") + fault).otherwise("review")
    )
    rows = pl.concat([repeated, new, repeated]).with_columns(
        review=pl.when(at != 150).then("review"),
        stars=pl.when(at % 3 == 0).then("stars"),
        shop=(at % 4).replace_strict({0: "North", 1: "NORTH", 2: "West"}, default=None),
        day=pl.format("{}/0{}/2024", at // 200 + 1, at % 2 + 1),
        number=pl.format("R{}", at),
        email=pl.lit("me@example.com"),
    )
    return write(rows.write_csv())


def run_in_pods(data, shards, bucket, tmp_path):
    """Return the findings as MLflow has them, and the report that Kubeflow would show."""
    plan = Plan.of("monitor", {"bucket": bucket, "shards": shards, "gpu": False, **COLUMNS})
    plan.compile(file := tmp_path / "pipeline.yaml")
    local.init(local.SubprocessRunner(use_venv=False), pipeline_root=str(tmp_path / "store"))
    report = components.load_component_from_file(str(file))(data=data).outputs["report"]
    newest, *_ = monitoring_runs()
    return load_dict(f"{newest.info.artifact_uri}/monitor.json"), Path(report.path).read_bytes()


def monitoring_runs():
    experiment = connect().get_experiment_by_name("fmixbert").experiment_id
    return connect().search_runs([experiment], "tags.monitored_version = '1'")


def without_addresses(findings):
    return {key: one for key, one in findings.items() if key not in ADDRESSES}


def test_any_number_of_shards_gives_the_local_result(
    registry, export, pods, bucket, tmp_path, monkeypatch
):
    here = fmixbert.monitor(export, **COLUMNS)
    assert here.themes
    assert here.seen_in_training > 100
    assert (len(here.slices), len(here.periods), here.skipped) == (2, 2, 1)
    expected = without_addresses(json.loads(here.model_dump_json()))
    settings = Plan.of("monitor", {"bucket": bucket, **COLUMNS}).settings
    copy, _ = uploaded(export, settings, f"{bucket}/copies")

    # Both are lost when their work is done, so their second attempts find it.
    pods.lost_after = {"score_batch": "2,999 reviews", "report_batch": "Complaints:"}
    in_one, _ = run_in_pods(copy, 1, bucket, tmp_path)
    assert (pods.started["score_batch"], pods.started["report_batch"]) == (2, 2)
    assert without_addresses(in_one) == expected

    def run_while_the_champion_moves(full_command, env_vars=None):
        if "score_batch" in full_command:
            registry.set_alias("champion", 2)
        return pods.run(full_command, env_vars)

    monkeypatch.setattr(
        subprocess_task_handler, "run_local_subprocess", run_while_the_champion_moves
    )
    s3.upload(Path(export), f"{bucket}/export/reviews.csv")
    in_three, page = run_in_pods(f"{bucket}/export", 3, bucket, tmp_path)
    assert without_addresses(in_three) == expected
    assert s3.get(in_three["to_label"]) == Path(here.to_label).read_bytes()
    assert s3.get(in_three["report"]) == page
    assert [run.info.status for run in monitoring_runs()] == ["FINISHED"] * 3

    first, second = (
        pl.read_parquet(s3.get(one)) for one in s3.list_objects(in_three["predictions"])
    )
    assert first.columns == [
        *("file", "row", "text", "rating", "sentiment", "p_negative", "p_positive"),
        *("number", "day", "shop"),
    ]
    assert first.height + second.height == here.rows
    assert first.select("row", "number", "shop").row(1) == (3, "R1", "North")
    assert len(s3.list_objects(in_one["predictions"])) == 2
    assert not s3.list_objects(f"{bucket}/uploads")
    logs = "".join(pods.logs)
    assert in_three["predictions"] in logs
    assert "I think that" not in logs


@pytest.mark.parametrize(
    ("data_bytes", "shards", "has_gpu"),
    [(10**6, 1, False), (10**7, 1, True), (10**7, 10, False), (None, 1, True)],
)
def test_only_enough_scoring_asks_for_a_gpu(tmp_path, data_bytes, shards, has_gpu):
    plan = Plan.of("monitor", {"bucket": "s3://reviews/fmixbert", "shards": shards})
    replace(plan, data_bytes=data_bytes).compile(file := tmp_path / "weekly.yaml", True)
    pipeline, _ = yaml.safe_load_all(file.read_text())
    assert {
        name: "accelerator" in executor["container"]["resources"]
        for name, executor in pipeline["deploymentSpec"]["executors"].items()
    } == {"exec-read-batch": False, "exec-score-batch": has_gpu, "exec-report-batch": False}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--pipeline", "monitor"], "writes its predictions to a bucket"),
        (["--pipeline", "monitor", "--bucket", "s3://a", "--method", "bert"], "no effect"),
        (["--model", "3"], "--model has no effect on the train pipeline"),
    ],
)
def test_options_that_do_not_fit_the_pipeline_are_refused(call, tmp_path, options, message):
    status, _, stderr = call("compile", "--output", tmp_path / "pipeline.yaml", *options)
    assert status == 2
    assert message in stderr


def test_a_model_folder_must_be_in_the_image():
    plan = Plan.of("monitor", {"bucket": "s3://reviews/fmixbert", "model": "/models/shop"})
    with pytest.raises(InputError, match="--model: pods cannot see"):
        check_for_pods("march.csv", plan.settings, plan.profile, plan.model)
    with_it = plan.profile.model_copy(update={"in_image": ["/models"]})
    check_for_pods("march.csv", plan.settings, with_it, plan.model)


def test_an_upload_without_one_of_the_models_columns_is_refused(bucket, write, tmp_path):
    export = write("title,review\nAwful,The zip broke after a week of use\n")
    copy, settings = uploaded(export, Settings(), bucket)
    with pytest.raises(InputError, match="Give --text title --text review"):
        spool_export(copy, settings.data, Cleaning(CLEANING_VERSION), ["title", "review"], tmp_path)
