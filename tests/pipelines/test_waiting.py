"""`submit --wait`: what it shows of a run, and when it retries or stops one."""

import base64
import gzip
import json
from dataclasses import replace

import pytest
from tests.workflows import Look, Pod

from fmixbert.core import task_log
from fmixbert.core.lineage import Check
from fmixbert.gate.verdicts import PublishedOutcome
from fmixbert.pipelines import watching
from fmixbert.pipelines.connection import TOKEN_VARIABLE
from fmixbert.settings.training import FMixSettings

SCORES = {"macro_f1": 0.81, "mcc": 0.62, "negative_recall": 0.73}
RESULT = PublishedOutcome(
    run_id="a" * 32,
    model_name="shop",
    model_version=3,
    promoted=True,
    verdict="It is better.",
    gate=[Check(name="Not collapsed", passed=True)],
    metrics={"natural": SCORES},
    intervals={"natural": dict.fromkeys(SCORES, (0.5, 0.9))},
    fmix=FMixSettings(),
    method="f_mixbert",
    mlflow_url="http://mlflow/#/experiments/1/runs/a",
    report="http://mlflow/get-artifact?run_id=a&path=report.html",
)
INGESTED = Pod("ingest", log="[fmixbert] started: ingest\n[fmixbert] done: 90 negative\n")
REGISTERED = Pod(
    "register",
    log=f"[fmixbert] result: {RESULT.model_dump_json()}\n[fmixbert] done: it is the champion\n",
    minute=59,
)
DONE = Look("SUCCEEDED", [INGESTED, REGISTERED])
EXIT_1 = "main: Error (exit code 1)"
BAD_INPUT = Pod("ingest", "Failed", EXIT_1, "[fmixbert] bad input: There is no column 'stars'.\n")
DELETED = Pod("train-fmix", "Error", "pod deleted", minute=1)
UNSCHEDULABLE = (
    "Unschedulable: 0/1 nodes are available: 1 Insufficient nvidia.com/gpu. no new claims to "
    "deallocate, preemption: 0/1 nodes are available: 1 Preemption is not helpful for scheduling."
)


@pytest.fixture
def wait(call, kubeflow):
    def wait(*looks, options=()):
        kubeflow.looks = list(looks)
        return call("submit", "s3://reviews/export", "--host", kubeflow.url, "--wait", *options)

    return wait


def test_each_step_is_shown_once_and_the_summary_is_a_local_runs(wait, kubeflow, monkeypatch):
    monkeypatch.setattr(watching, "_LOG_PAUSE", 0)
    monkeypatch.setenv(TOKEN_VARIABLE, "fresh")
    kubeflow.token = "fresh"  # Only a server for several users gives a running pod's log.
    training = Pod("train-fmix", "Running", log="[fmixbert] progress: BERT 40%\n", minute=1)
    trained = replace(training, phase="Succeeded", log=f"{training.log}[fmixbert] done: kept 9\n")
    status, stdout, stderr = wait(
        Look("PENDING"),
        *[Look("RUNNING", [INGESTED, training])] * 2,
        Look("SUCCEEDED", [INGESTED, trained, REGISTERED]),
        options=["--namespace", "team"],
    )
    assert status == 0
    assert [" ".join(line.split()) for line in stderr.splitlines()[2:]] == [
        "The run is pending.",
        "ingest started",
        "ingest 42s 90 negative",
        "train-fmix started",
        "train-fmix: BERT 40%",
        "train-fmix 42s kept 9",
        "register started",
        "register 42s it is the champion",
    ]
    for words in ("shop version 3 is the champion", "It is better.", "0.620 (0.500", RESULT.report):
        assert words in stdout


def test_the_json_has_the_keys_of_run(wait):
    result = json.loads(wait(DONE, options=["--json"])[1])
    expected = RESULT.model_dump(mode="json")
    for key in ("model_name", "model_version", "promoted", "gate", "metrics", "report"):
        assert result[key] == expected[key]
    assert result["mlflow_run_id"] == RESULT.run_id
    assert result["url"].endswith(result["run_id"])


def test_a_refusal_fails_only_when_asked_to(wait):
    refused = replace(REGISTERED, log=REGISTERED.log.replace('"promoted":true', '"promoted":false'))
    assert wait(Look("SUCCEEDED", [refused]))[0] == 0
    assert wait(Look("SUCCEEDED", [refused]), options=["--fail-if-refused"])[0] == 3
    assert wait(DONE, options=["--fail-if-refused"])[0] == 0
    assert wait(Look("SUCCEEDED"), options=["--fail-if-refused"])[0] == 1  # It cannot tell.


def test_a_large_workflow_comes_compressed(wait):
    nodes = json.dumps(REGISTERED.nodes()).encode()
    status = {"nodes": {}, "compressedNodes": base64.b64encode(gzip.compress(nodes)).decode()}
    assert "version 3" in wait(replace(DONE, status=status))[1]


def test_a_server_without_the_older_routes_gives_the_state_and_the_link(wait, kubeflow):
    kubeflow.intercept = lambda request: "/v1" in request.path and ({"message": "Not Found"}, 404)
    status, _, stderr = wait(Look("RUNNING"), DONE)
    assert status == 0
    assert "gives no result. See http" in stderr
    tasks = [{"display_name": f"filter({number})", "state": "FAILED"} for number in (0, 1)]
    status, _, stderr = wait(Look("FAILED", fields={"run_details": {"task_details": tasks}}))
    assert status == 1
    assert "ended as FAILED (filter)" in stderr


@pytest.mark.parametrize(
    ("pod", "status", "words"),
    [
        (BAD_INPUT, 2, "Error: ingest: There is no column 'stars'."),
        (
            Pod("train-fmix", "Failed", "main: OOMKilled (exit code 137)"),
            1,
            "over its 12Gi of memory. Raise tasks.train-fmix.memory",
        ),
        (
            Pod(
                "filter", "Failed", "Pod was active on the node longer than the specified deadline"
            ),
            1,
            "Raise tasks.filter.hours",
        ),
        (Pod("filter", "Error", 'Pod "x" is invalid: spec.env'), 1, "refused the pod of filter"),
        (
            Pod("evaluate", "Failed", EXIT_1, "[fmixbert] failed: KeyError: 'a'\n"),
            1,
            "Failed: evaluate failed: KeyError: 'a'",
        ),
    ],
)
def test_a_failure_that_would_repeat_is_explained_and_not_retried(
    wait, kubeflow, pod, status, words
):
    finished = wait(Look("FAILED", [pod]))
    assert finished[0] == status
    assert words in finished[2].splitlines()[-2]
    assert kubeflow.calls("retry") == kubeflow.calls("terminate") == 0


def test_a_server_that_would_retry_bad_input_is_stopped(wait, kubeflow):
    retried = replace(BAD_INPUT, is_retried=True)
    without_its_log = Look("RUNNING", [replace(retried, is_synced=False)])
    assert wait(without_its_log, Look("RUNNING", [retried]))[0] == 2
    assert kubeflow.calls("terminate") == 1


@pytest.mark.parametrize(
    "lost",
    [
        DELETED,
        Pod("train-fmix", "Failed", "main: Error (exit code 143)"),
        Pod("register", "Failed", EXIT_1, "[fmixbert] outage: MLflow does not answer.\n"),
        Pod("filter", "Failed", EXIT_1, "F0108 10:00:09.1 30 main.go:59] failed to download\n"),
    ],
)
def test_a_loss_is_retried_once_however_long_the_server_repeats_it(wait, kubeflow, lost):
    failed = Look("FAILED", [lost])
    kubeflow.after_retry = [[failed, failed, Look("RUNNING"), DONE]]
    assert wait(failed)[0] == 0
    assert kubeflow.calls("retry") == 1


def test_the_servers_retries_and_ours_together_keep_to_the_profile(wait, kubeflow):
    again = replace(DELETED, attempt=1, minute=2)
    kubeflow.after_retry = [[Look("FAILED", [replace(DELETED, minute=3)])]]
    status, _, stderr = wait(Look("FAILED", [DELETED, again]))
    assert status == 1
    assert "attempt 3; tasks.train-fmix.retries allows no more" in stderr
    assert kubeflow.calls("retry") == 1


@pytest.mark.parametrize(
    "stopped",
    [
        Look("CANCELED"),
        Look("CANCELING"),
        Look("FAILED", [DELETED], {"state_history": [{"state": "CANCELING"}, {"state": "FAILED"}]}),
        Look("FAILED", [DELETED], spec={"activeDeadlineSeconds": 0}),
        Look("FAILED", [DELETED], spec={"shutdown": "Terminate"}),
    ],
)
def test_a_run_that_a_person_stopped_is_never_retried(wait, kubeflow, stopped):
    status, stdout, _ = wait(Look("RUNNING"), stopped, options=["--json"])
    assert (status, json.loads(stdout)["state"]) == (1, "CANCELED")
    assert not kubeflow.calls("retry")


@pytest.mark.parametrize(
    ("message", "words"),
    [
        (UNSCHEDULABLE, "no node fits it (0/1 nodes are available: 1 Insufficient nvidia.com/gpu)"),
        ('CreateContainerConfigError: secret "shop" not found', "the Secret shop does not exist"),
        ('ImagePullBackOff: Back-off pulling image "a/b:1"', "the image a/b:1 cannot be pulled"),
        ("exceeded quota: team", "exceeded quota: team"),
    ],
)
def test_what_keeps_a_pod_from_starting_is_said_once_and_the_wait_goes_on(wait, message, words):
    waiting = Look("RUNNING", [Pod("ingest", "Pending", message)])
    status, _, stderr = wait(waiting, waiting, DONE)
    assert status == 0
    assert stderr.count(words) == 1


def test_a_run_without_a_node_ends_at_the_deadline(wait, kubeflow, write, monkeypatch):
    waiting = Pod("train-fmix", "Pending", UNSCHEDULABLE)
    options = ["--profile", write("deadline_hours: 0.5", "profile.yaml")]
    times = {"startedAt": "2027-01-08T10:00:00Z", "finishedAt": "2027-01-08T10:30:01Z"}
    by_the_server = Look("FAILED", spec={"activeDeadlineSeconds": 1800}, status=times)
    words = "passed its deadline of 30m 00s while train-fmix was waiting: no node fits it"
    assert words in wait(Look("RUNNING", [waiting]), by_the_server, options=options)[2]
    assert not kubeflow.calls("terminate")

    monkeypatch.setattr(watching.time, "monotonic", iter(range(0, 10**6, 300)).__next__)
    status, _, stderr = wait(Look("RUNNING", [waiting]), options=options)
    assert status == 1
    assert words in stderr
    assert kubeflow.calls("terminate") == 1


@pytest.mark.parametrize(
    ("trouble", "times", "status", "words"),
    [(503, 3, 0, "champion"), (503, 10_000, 1, "may still be going"), (401, 1, 2, "may still")],
)
def test_trouble_while_waiting(wait, kubeflow, monkeypatch, trouble, times, status, words):
    monkeypatch.setattr(watching, "_LONGEST_OUTAGE", 1)
    answers = iter([("no healthy upstream", trouble)] * times)
    kubeflow.intercept = lambda request: "/runs/" in request.path and next(answers, None)
    finished = wait(DONE)
    assert finished[0] == status
    assert words in finished[2].splitlines()[-1]


@pytest.mark.parametrize("text", ["one line", "two\nlines", "a\n[fmixbert] result: {}\n\n  b"])
def test_a_message_comes_back_from_a_log_as_it_was(text, capsys):
    task_log.write("bad input", text)
    print("F0108 the launcher's own line")
    task_log.write("done", "next")
    assert task_log.entries(capsys.readouterr().out) == [("bad input", text), ("done", "next")]
