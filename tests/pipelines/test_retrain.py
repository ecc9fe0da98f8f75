import json
import os
import signal
import threading
from pathlib import Path

import pytest
from kfp import local as kfp_local
from kfp.local.pipeline_orchestrator import run_local_pipeline
from markdown_it import MarkdownIt
from tests.builders import as_options, quick_assignments
from tests.pipelines.test_failures import upon
from tests.workflows import Look

from fmixbert.core import fingerprints
from fmixbert.core.lineage import Check
from fmixbert.data import s3
from fmixbert.data.example import synthetic_reviews
from fmixbert.gate.verdicts import Outcome
from fmixbert.pipelines import local
from fmixbert.report.page import METRIC_TITLES
from fmixbert.settings.training import FMixSettings
from fmixbert.tracking import identity
from fmixbert.tracking.registry import Registry
from fmixbert.tracking.retrainings import Retraining
from fmixbert.tracking.store import connect

REVIEWS = "review,stars\nfine,5\n"
HOSTILE = "shop: `` </details> [x](https://example.com) @all #1 :+1: |\n# **loud**"


@pytest.fixture
def execute(pods, tmp_path):
    """Run what Kubeflow was sent, in pods."""

    def run(spec, parameters):
        runner = kfp_local.SubprocessRunner(use_venv=False)
        kfp_local.init(runner, pipeline_root=str(tmp_path / "store"))
        run_local_pipeline(spec, parameters)

    return run


@pytest.fixture
def on_the_cluster(kubeflow, mlflow_server, bucket, tiny_encoder, write):
    """The arguments that `retrain` and `schedule` share."""
    reviews = synthetic_reviews(900, 0, 400, unrated_share=0.1).drop("meant")
    s3.put(f"{bucket}/export/a.csv", reviews.write_csv().encode())
    profile = {
        "bucket": f"{bucket}/fmixbert",
        "shards": 2,
        "in_image": [str(tiny_encoder)],
        "heavy": {"cpu": 1},
        "pools": {"gpu": None},
    }
    return [
        *(f"{bucket}/export", "--host", kubeflow.url, "--json"),
        *("--method", "f_mixbert"),  # Its finished teacher is a checkpoint that is surely there.
        *("--profile", write(json.dumps(profile), "profile.yaml")),
        *as_options([*quick_assignments(tiny_encoder), "gate.min_gain=0.01"]),
    ]


def test_from_ci_through_pods_that_share_no_disk_and_lose_their_nodes(
    call, kubeflow, pods, execute, on_the_cluster, bucket, tmp_path, monkeypatch
):
    may_start = threading.Event()
    kubeflow.execute = lambda *run: may_start.wait() and execute(*run)
    # One in mid-training, and one when the model is the champion but KFP does not know yet.
    pods.lost_after = {"train_fmix": "progress: F_MixBERT\n", "register": "done: "}
    summary = tmp_path / "summary.md"
    arguments = ["retrain", *on_the_cluster, "--fail-if-refused", "--summary", summary]

    # A CI job that is cancelled leaves its run going, and the next one waits for that run.
    with upon({"line": "The run is running."}, lambda _: os.kill(os.getpid(), signal.SIGINT)):
        assert "may still be going" in call(*arguments)[2]
    with upon({"line": "It is already under way."}, lambda _: may_start.set()):
        status, stdout, stderr = call(*arguments)
    assert status == 0, stderr + "".join(pods.logs[-40:])
    result = json.loads(stdout[stdout.index('{"reason"') :].partition("\n")[0])  # KFP prints too.

    (run,) = kubeflow.stored["runs"]
    assert result["url"].endswith(run["run_id"])
    assert result["promoted"]
    assert result["warning"] is None
    started_twice = {name for name, count in pods.started.items() if count == 2}
    assert started_twice == {"back_translate", "train_fmix", "register"}
    assert Registry("fmixbert").versions() == {1: result["run_id"]}
    assert f"{result['metrics']['natural']['mcc']:.3f}" in summary.read_text()
    assert any("carrying on from step" in line for line in pods.logs)
    assert not s3.list_objects(f"{bucket}/fmixbert/checkpoints")
    assert not any(pods.folder.iterdir())

    with monkeypatch.context() as newer_checkout:  # What trains is the images' code.
        for module in (fingerprints, identity):
            newer_checkout.setattr(module, "code_version", lambda: "another")
        again = json.loads(call(*arguments)[1])
    assert again["skipped"]
    assert again["run_id"] == result["run_id"]

    # A schedule reads the same record, and goes beyond its first task only after a change.
    def run_the_schedule(*options):
        call("schedule", *on_the_cluster, *options)
        (recurring,) = kubeflow.stored["recurring_runs"]
        execute(kubeflow.spec(recurring), kubeflow.parameters(recurring))

    run_the_schedule()
    assert pods.started["check_for_changes"] == 1
    assert pods.started["ingest"] == 1
    pods.all_lost_after = "started: ingest"
    with pytest.raises(RuntimeError):
        run_the_schedule("--set", "seed=2")
    assert pods.started["ingest"] == 2

    kubeflow.execute, kubeflow.looks = None, [Look("FAILED")]
    for attempt in (2, 3):  # A failed one does not count.
        assert call(*arguments, "--set", "seed=1")[0] == 1
        assert len(kubeflow.stored["runs"]) == attempt
    assert "ended as FAILED" in summary.read_text().rpartition("## ")[2]


@pytest.fixture
def pipeline(monkeypatch):
    """Takes the local pipeline's place, and refuses each model in a user's hostile words."""
    versions = []

    def run_locally(data, settings, folder):
        versions.append(len(versions) + 1)
        return Outcome(
            run_id="a" * 32,
            model_name=settings.name,
            model_version=versions[-1],
            promoted=False,
            gate=[Check(name="No clear loss on a slice", passed=False, detail=HOSTILE)],
            metrics={"natural": dict.fromkeys(METRIC_TITLES, 0.5)},
            intervals={"natural": dict.fromkeys(METRIC_TITLES, (0.4, 0.6))},
            fmix=FMixSettings(),
            method=settings.method,
        )

    monkeypatch.setattr(local, "run_locally", run_locally)


def test_it_trains_again_only_for_a_reason(call, pipeline, bucket, write, monkeypatch):
    def why(*options, data=f"{bucket}/export"):
        status, stdout, stderr = call("retrain", data, "--json", *options)
        assert status == 0, stderr
        result = json.loads(stdout)
        return "skipped" if result["skipped"] else result["reason"]

    for way_to_read in ("download", "get"):
        monkeypatch.setattr(s3, way_to_read, None)
    s3.put(f"{bucket}/export/a.csv", REVIEWS.encode())
    assert why() == "none has finished before"
    s3.put(f"{bucket}/export/a.csv", REVIEWS.encode())
    s3.put(f"{bucket}/export/_SUCCESS", b"")
    assert why("--set", "train.checkpoint_seconds=1", data=f"{bucket}/export/") == "skipped"
    assert why("--force") == "--force was given"
    s3.put(f"{bucket}/export/a.csv", REVIEWS.replace("5", "1").encode())
    assert why() == "the data changed"
    assert why("--set", "gate.min_mcc=0.1") == "the settings changed"
    assert why() == "the settings changed"  # Only the last one counts.
    assert why("--set", "name=other") == "none has finished before"
    monkeypatch.setattr(fingerprints, "code_version", lambda: "another")
    assert why() == "the code changed"

    files = ["--unrated", write("review\nhm\n", "more.csv")]
    files += ["--set", f"filter.dictionary={write('good', 'words.tsv')}"]
    assert why(*files) == "the data and the settings changed"
    assert why(*files) == "skipped"
    write("review\nah\n", "more.csv")
    assert why(*files) == "the data changed"
    files += ["--corrections", write("text,corrected\nfine,1\n", "corrections.csv")]
    assert why(*files) == "the data changed"
    write("text,corrected\nfine,2\n", "corrections.csv")
    assert why(*files) == "the data changed"
    write("fine", "words.tsv")
    assert why(*files) == "the settings changed"
    connect().set_tag(Retraining.latest("fmixbert").id, "format", "2")
    assert why(*files) != "skipped"


def test_a_refusal_stands_when_skipped_and_users_words_stay_text(call, pipeline, write):
    summary = write("An earlier step.\n\n", "summary.md")
    arguments = ["retrain", write(REVIEWS, "<b>*a*.csv"), "--summary", summary]
    assert call(*arguments)[0] == 0
    status, stdout, _ = call(*arguments, "--fail-if-refused")
    assert status == 3
    assert "Skipped" in stdout
    assert "the gate refused it" in stdout

    blocks = MarkdownIt().enable("table").parse(Path(summary).read_text(encoding="utf-8"))
    texts = [block.content for block in blocks if block.type == "inline"]
    assert texts[:2] == ["An earlier step.", "Retrained"]
    assert texts.count("0.500 (0.400 to 0.600)") == 2 * len(METRIC_TITLES)
    spans = [span for block in blocks for span in block.children or ()]
    assert {span.type for span in spans} == {"text", "code_inline", "strong_open", "strong_close"}
    code = [span.content for span in spans if span.type == "code_inline"]
    assert code.count(HOSTILE.replace("\n", " ")) == 2
    assert code.count(arguments[1]) == 2


def test_a_local_run_that_fails_does_not_count(call, write, tmp_path):
    status, _, stderr = call(
        "retrain", write(REVIEWS), "--text", "body", "--summary", tmp_path / "summary.md"
    )
    assert status == 2
    assert "no column 'body'" in stderr
    assert "no column 'body'" in (tmp_path / "summary.md").read_text()
    assert not Retraining.latest("fmixbert")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--namespace", "team"], "--namespace needs --host"),
        (["--host", "http://127.0.0.1:1", "--summary", "."], "cannot be written"),
        (["--host", "http://127.0.0.1:1"], "MLFLOW_TRACKING_URI must name"),
    ],
)
def test_a_mistake_gets_one_message(call, options, message):
    status, _, stderr = call("retrain", "s3://reviews/export", *options)
    (line,) = stderr.splitlines()
    assert status == 2
    assert message in line
