"""`submit` and `schedule`, with KFP's real client against a stand-in for its server."""

import json
import os
import socket

import polars as pl
import pytest
from tests.builders import fmixbert
from tests.conftest import free_ports
from tests.workflows import Look

from fmixbert.data import s3
from fmixbert.data.export import read_export
from fmixbert.pipelines import kubeflow as api
from fmixbert.pipelines.connection import TOKEN_VARIABLE
from fmixbert.settings import Settings

DATA = "s3://reviews/export"
REVIEWS = "review,stars\nfine,5\n"


@pytest.fixture
def submit(call, kubeflow):
    return lambda *options, data=DATA: call("submit", data, "--host", kubeflow.url, *options)


@pytest.fixture
def schedule(call, kubeflow):
    return lambda *options, data=DATA: call("schedule", data, "--host", kubeflow.url, *options)


def answer(finished):
    status, stdout, stderr = finished
    assert status == 0, stderr
    return json.loads(stdout)


def refusal(finished, expected_status=2):
    status, stdout, stderr = finished
    (line,) = stderr.splitlines()
    assert status == expected_status, line
    assert not stdout
    return line


def test_an_unchanged_pipeline_is_uploaded_once(submit, kubeflow):
    status, stdout, _ = submit()
    (run,) = kubeflow.stored["runs"]
    assert status == 0
    assert stdout == f"{kubeflow.url}/#/runs/details/{run['run_id']}\n"
    assert run["service_account"] == "fmixbert"
    assert kubeflow.parameters(run)["data"] == DATA

    # In another process, whose sets have another order.
    variables = {**os.environ, "PYTHONHASHSEED": "1"}
    again = fmixbert("submit", f"{DATA}-2", "--host", f"{kubeflow.url}/#/runs", env=variables)
    assert again.returncode == 0, again.stderr
    assert len(again.stderr.splitlines()) == 1
    answer(submit("--json", "--set", "seed=7"))
    answer(submit("--json", "--image", "other:1"))
    runs = kubeflow.stored["runs"]
    versions = [run["pipeline_version_reference"]["pipeline_version_id"] for run in runs]
    assert [versions.index(one) for one in versions] == [0, 0, 2, 3]
    assert json.loads(kubeflow.parameters(runs[2])["settings"])["seed"] == 7
    assert len(kubeflow.stored["pipelines"]) == 1
    assert len(kubeflow.stored["experiments"]) == 1


@pytest.mark.parametrize("kind", ["study", "tune"])
def test_each_pipeline_has_its_own_name(submit, kubeflow, kind, monkeypatch):
    monkeypatch.setenv("KF_PIPELINES_UI_ENDPOINT", "https://ui.example/")
    result = answer(submit("--json", "--pipeline", kind, "--set", "name=My_Shop"))
    assert result["pipeline"] == f"my-shop-{kind}"
    assert result["state"] is None
    assert result["url"] == f"https://ui.example/#/runs/details/{result['run_id']}"
    assert kubeflow.spec(*kubeflow.stored["runs"]).pipeline_info.name == f"fmixbert-{kind}"


def test_only_the_columns_that_the_run_reads_are_uploaded(submit, kubeflow, bucket, write):
    export = write("review,stars,number,email\nfine,5,R1,me@example.com\n")
    files = ["--unrated", write("review,email\nhm,me@example.com\n", "more.csv")]
    files += ["--corrections", write("text,corrected,by\nfine,1,me@example.com\n", "fixed.csv")]
    answer(submit("--json", "--bucket", bucket, "--id", "number", *files, data=export))
    given = kubeflow.parameters(*kubeflow.stored["runs"])
    in_a_pod = read_export(given["data"], Settings.model_validate_json(given["settings"]).data)
    assert in_a_pod.rows.select("text", "id", "label").rows() == [
        ("fine", "R1", "negative"),
        ("hm", None, None),
    ]
    copies = [pl.read_parquet(s3.get(address)) for address in s3.list_objects(bucket)]
    assert len(copies) == 3
    assert "me@example.com" not in str([copy.rows() for copy in copies])


def test_local_reviews_are_uploaded_once(submit, bucket, write, tmp_path, monkeypatch):
    for name in ("export/a.csv", "export/2024/b c.csv", "export/.env", "export/notes.txt"):
        write(REVIEWS, name)
    monkeypatch.chdir(tmp_path)
    options = ["--json", "--bucket", f"{bucket}/"]
    data = answer(submit(*options, data="./export/"))["data"]
    assert data.startswith(f"{bucket}/uploads/")
    assert {*s3.list_objects(bucket)} == {f"{data}/a.csv.parquet", f"{data}/2024/b c.csv.parquet"}
    with monkeypatch.context() as patch:
        patch.setattr(s3, "upload", None)
        assert answer(submit(*options, data=tmp_path / "export"))["data"] == data
    write(REVIEWS + "bad,1\n", "export/a.csv")
    assert answer(submit(*options, data="export"))["data"] != data
    assert len(s3.list_objects(data)) == 2  # An earlier run may still be reading them.
    assert "no file or folder" in refusal(submit(*options, data="absent.csv"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--set", "model.encoder=/models/bert"], "model.encoder: pods cannot see /models/bert"),
        (["--method", "albert", "--set", "model.albert=models/en-de"], "model.albert: pods cannot"),
        (["--set", "model.off_the_shelf=/models/stars"], "model.off_the_shelf: pods cannot see"),
        (["--set", "model.by_language.zh=~/bert"], "model.by_language.zh: pods cannot see"),
        (["--set", "translate.model=models/{source}-{target}"], "translate.model: pods cannot"),
        (["--set", "filter.dictionary=words.tsv"], "filter.dictionary: pods cannot see"),
        (["--set", "translate.cache=cache"], "translate.cache: pods share no folder"),
        (["--unrated", "more.csv"], "cannot see more.csv, and there is no bucket"),
        (["--unrated", "gs://a/b"], "s3://BUCKET/... addresses only"),
        (["--bucket", "s3://BUCKET/fmixbert"], "still has the example's BUCKET"),
        (["--host", ""], "--host must be an address"),
        (["--host", "localhost:8080"], "--host must be an address"),
        (["--host", "http://me:hunter2@127.0.0.1:1"], "takes no login"),
    ],
)
def test_what_cannot_work_is_refused_before_any_request(
    submit, kubeflow, tmp_path, monkeypatch, options, message
):
    (tmp_path / "models" / "en-de").mkdir(parents=True)
    monkeypatch.chdir(tmp_path)
    assert message in refusal(submit(*options))
    assert not kubeflow.requests


def test_a_mistyped_address_is_refused_before_any_request(submit, kubeflow, bucket):
    s3.put(f"{bucket}/export/a.csv", REVIEWS.encode())
    assert "nothing at" in refusal(submit(data=f"{bucket}/expor"))
    assert "nothing at" in refusal(submit(data="s3://reveiws/export"))
    assert "nothing at" in refusal(submit("--corrections", f"{bucket}/x", data=f"{bucket}/export"))
    assert not kubeflow.requests
    assert answer(submit("--json", data=f"{bucket}/export"))["data"] == f"{bucket}/export"


def test_a_profile_can_put_the_artifacts_in_its_bucket(submit, kubeflow, write):
    profile = write("{bucket: s3://team/shop, artifacts_in_bucket: true}", "profile.yaml")
    answer(submit("--profile", profile, "--json"))
    (run,) = kubeflow.stored["runs"]
    assert run["runtime_config"]["pipeline_root"] == "s3://team/shop/artifacts"


def test_files_that_the_image_holds_may_be_named(submit, write):
    options = ["--json", "--profile", write("in_image: [/opt/models]", "profile.yaml")]
    assert answer(submit(*options, "--preset", "full", "--set", "model.encoder=/opt/models/bert"))
    assert "cannot see" in refusal(submit(*options, "--set", "model.encoder=/opt/models/../bert"))


@pytest.mark.parametrize(
    ("release", "deadline", "policy"),
    [("2.15.0", 0, 0), ("unknown", 0, 0), ("2.17.3", 86_400, 0), ("2.18.0-rc.1", 86_400, 1)],
)
def test_a_server_is_sent_only_what_it_understands(submit, kubeflow, release, deadline, policy):
    kubeflow.release = release
    answer(submit("--json"))
    (run,) = kubeflow.stored["runs"]
    assert kubeflow.deadline == deadline
    assert bool(kubeflow.spec(run).root.dag.tasks["train-fmix"].retry_policy.policy) == policy


def test_an_older_server_is_refused_by_name(submit, kubeflow):
    kubeflow.release = "2.5.0"
    assert "is Kubeflow Pipelines 2.5.0. fmixbert needs 2.15" in refusal(submit())
    assert len(kubeflow.requests) == 1


@pytest.mark.parametrize(
    ("code", "status", "words"),
    [(400, 2, "may create pipelines"), (500, 1, "refused the pipeline")],
)
def test_a_refused_upload_is_not_taken_for_an_outage(submit, kubeflow, code, status, words):
    refused = {"error_message": "Failed to create a pipeline"}, code
    kubeflow.intercept = lambda request: "upload" in request.path and refused
    assert words in refusal(submit(), status)


def test_several_users_need_a_namespace_and_a_good_token(submit, kubeflow, monkeypatch):
    kubeflow.token = "fresh"
    assert "needs --namespace" in refusal(submit())
    assert TOKEN_VARIABLE in refusal(submit("--namespace", "team"))
    for token, message in (("hunter2", "wrong or expired"), ("hunter2\nmore", "on one line")):
        monkeypatch.setenv(TOKEN_VARIABLE, token)
        line = refusal(submit("--namespace", "team"))
        assert message in line
        assert "hunter2" not in line
    monkeypatch.setenv(TOKEN_VARIABLE, "fresh\n")
    assert "not authorized in the namespace 'other'" in refusal(submit("--namespace", "other"))
    for _ in range(2):
        answer(submit("--namespace", "team", "--wait", "--json"))
    assert [one["namespace"] for one in kubeflow.stored["pipelines"]] == ["team"]


def test_a_projected_token_is_read_anew_as_it_is_replaced(submit, kubeflow, tmp_path):
    def rotate(request):
        kubeflow.token = (tmp_path / "projected").read_text()
        (tmp_path / "projected").write_text(f"token-{len(kubeflow.requests)}")

    (tmp_path / "projected").write_text("first")
    kubeflow.intercept, kubeflow.looks = rotate, [Look("RUNNING"), Look("SUCCEEDED")]
    assert answer(submit("--namespace", "team", "--wait", "--json"))["state"] == "SUCCEEDED"


@pytest.mark.parametrize(
    ("reply", "status", "message"),
    [
        (("", 302, {"Location": "/dex/auth"}), 2, "asks for a login"),
        (("<html>Kubeflow</html>", 200), 2, "ends in /pipeline"),
        (("Not Found", 404), 2, "ends in /pipeline"),
        (("no healthy upstream", 503), 1, "failed to answer (503)"),
    ],
)
def test_something_else_answers(submit, kubeflow, reply, status, message):
    kubeflow.intercept = lambda _: reply
    assert message in refusal(submit(), status)
    assert len(kubeflow.requests) == 1


def test_nothing_answers(submit, kubeflow, monkeypatch):
    monkeypatch.setattr(api, "_FIRST_TIMEOUTS", (0.3, 0.3))
    with socket.create_server(("127.0.0.1", 0)) as silent:
        for port, cause in ((*free_ports(1), "refused"), (silent.getsockname()[1], "timed out")):
            line = refusal(submit("--host", f"http://127.0.0.1:{port}"), expected_status=1)
            assert "does not answer" in line
            assert cause in line


def test_there_is_only_ever_one_recurring_run(schedule, kubeflow):
    def changed(*options, **data):
        result = answer(schedule("--json", *options, **data))
        (only,) = kubeflow.stored["recurring_runs"]
        assert result["recurring_run_id"] == only["recurring_run_id"]
        return result["change"], only

    change, first = changed("--cron", "30 4 * * 7")
    assert change == "created"
    assert first["trigger"] == {"cron_schedule": {"cron": "0 30 4 * * 0"}}
    assert first["max_concurrency"] == 1
    assert first["no_catchup"]
    assert changed("--cron", "30 4 * * 0") == ("unchanged", first)
    assert changed()[0] == "updated"
    assert changed(data=f"{DATA}-2")[0] == "updated"
    change, last = changed("--set", "seed=1", data=f"{DATA}-2")
    assert change == "updated"
    assert json.loads(kubeflow.parameters(last)["settings"])["seed"] == 1
    last["status"] = "DISABLED"
    assert changed("--set", "seed=1", data=f"{DATA}-2")[1]["status"] == "ENABLED"
    assert all("ORPHAN" in one for one in kubeflow.requests if one.startswith("DELETE"))
    assert not kubeflow.stored["runs"]


def test_the_oldest_server_keeps_a_replaced_schedule_until_its_run_ends(schedule, kubeflow):
    kubeflow.release = "2.15.0"
    first = answer(schedule("--json"))["recurring_run_id"]
    kubeflow.stored["runs"].append(run := {"recurring_run_id": first, "state": "RUNNING"})
    assert "deadlines only from 2.17" in schedule("--cron", "@daily")[2]
    assert [one["status"] for one in kubeflow.stored["recurring_runs"]] == ["DISABLED", "ENABLED"]
    run["state"] = "SUCCEEDED"
    assert answer(schedule("--json", "--cron", "@daily"))["change"] == "unchanged"
    assert [one["status"] for one in kubeflow.stored["recurring_runs"]] == ["ENABLED"]


def test_a_standalone_server_takes_a_schedule_from_a_profile_with_a_namespace(schedule):
    assert answer(schedule("--namespace", "kubeflow", "--json"))["change"] == "created"


def test_a_refused_schedule_leaves_the_earlier_one(schedule, kubeflow):
    first = answer(schedule("--json"))
    assert "five fields" in refusal(schedule("--cron", "0 0 3 * * 1"))
    denied = {"message": "service account is not allowed"}, 400
    kubeflow.intercept = lambda request: request.method == "POST" and denied
    assert "is not allowed" in refusal(schedule("--cron", "@daily"))
    (only,) = kubeflow.stored["recurring_runs"]
    assert only["recurring_run_id"] == first["recurring_run_id"]


def test_scheduling_a_local_file_says_that_it_will_not_grow(schedule, bucket, write):
    status, _, stderr = schedule("--bucket", bucket, data=write(REVIEWS))
    assert status == 0
    assert "today's copy" in stderr
    assert f"{bucket}/data/" in stderr  # where nothing expires
