"""`retrain`: train if anything has changed since the last finished run, here or on Kubeflow."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, Field

from fmixbert.api.frames import Data, as_location, with_locations
from fmixbert.api.submission import Plan, Submission
from fmixbert.api.training import run_and_record
from fmixbert.core.errors import FmixbertError, InputError, described, redacted
from fmixbert.core.home import tracking_server
from fmixbert.core.process import in_own_process
from fmixbert.core.progress import status
from fmixbert.core.versions import code_version
from fmixbert.gate.verdicts import Outcome
from fmixbert.pipelines.profile import PROFILE_OPTIONS

if TYPE_CHECKING:
    from fmixbert.tracking.retrainings import Retraining


class _Attempt(BaseModel):
    """What is known of a retraining so far, so that a failed one can be summarised too."""

    reason: str = ""
    skipped: bool = False
    fingerprints: dict[str, str] = {}
    url: str | None = None  # of the run on Kubeflow
    report: str | None = None  # a path, or for a run on Kubeflow an address
    warning: str | None = None


class RetrainResult(Outcome, _Attempt):
    """Why it trained or not, and how the run ended. These are the keys of `retrain --json`."""

    # Whether the gate promoted the version, or a person has done so since.
    is_accepted: bool = Field(exclude=True)


def retrain(
    data: Data,
    host: str | None = None,
    force: bool = False,
    summary: str | os.PathLike[str] | None = None,
    **options: Any,
) -> RetrainResult:
    """Train and wait, unless the data, settings and code are as in the last finished run.

    With `host` it trains on that Kubeflow. A Markdown account is appended to the `summary` file.
    """
    if host is None and (given := [name for name in PROFILE_OPTIONS if name in options]):
        option = given[0].replace("_", "-")
        raise InputError(f"--{option} needs --host. Leave it out to train on this machine.")
    with as_location(data) as location, with_locations(options) as located:
        file = Path(summary).expanduser() if summary else None
        return _retrain(location, Plan.of("train", located), host, force, file)


@in_own_process
def _retrain(
    data: str, plan: Plan, host: str | None, force: bool, summary: Path | None
) -> RetrainResult:
    from fmixbert.tracking.registry import Registry

    attempt = _Attempt()
    try:
        _append(summary, "")  # Now, and not after hours of training.
    except OSError as error:
        raise InputError(f"--summary {summary} cannot be written: {error.strerror}.") from None
    try:
        cluster = None if host is None else Submission(host, data, plan)
        outcome = _train_if_changed(data, plan, cluster, force, attempt)
    except Exception as error:
        _summarise(summary, "Retraining failed", data, attempt, None, described(error))
        raise
    title = "Retraining skipped; the last one stands" if attempt.skipped else "Retrained"
    _summarise(summary, title, data, attempt, outcome)
    is_champion = Registry(outcome.model_name).champion() == outcome.model_version
    fields = dict(outcome) | dict(attempt)
    return RetrainResult(**fields, is_accepted=outcome.promoted or is_champion)


def _train_if_changed(
    data: str, plan: Plan, cluster: Submission | None, force: bool, attempt: _Attempt
) -> Outcome:
    from fmixbert.tracking.access import check_server
    from fmixbert.tracking.identity import fingerprints
    from fmixbert.tracking.retrainings import Retraining, changes_since

    if cluster and not tracking_server():
        raise InputError(
            "With --host, MLFLOW_TRACKING_URI must name the cluster's MLflow server, which "
            "keeps the record of retrainings and their results."
        )
    if cluster:
        cluster.check()
    check_server()
    images = plan.profile.images.model_dump_json() if cluster else None
    attempt.fingerprints = fingerprints(data, plan.settings, images)
    last = Retraining.latest(plan.settings.name)
    changes = changes_since(last, attempt.fingerprints)
    if last and not (changes or force):
        attempt.skipped = True
        attempt.reason = "the data, settings and code are as at the last retraining"
        return last.outcome()
    attempt.reason = changes or "--force was given"
    status(f"Retraining, as {attempt.reason}.")
    if cluster:
        return _train_on(cluster, attempt)
    result = run_and_record(data, plan.settings, attempt.fingerprints)
    attempt.report = result.report
    return result


def _train_on(cluster: Submission, attempt: _Attempt) -> Outcome:
    from fmixbert.tracking.registry import Registry
    from fmixbert.tracking.retrainings import Retraining
    from fmixbert.tracking.runs import Run
    from fmixbert.tracking.store import connect

    name = cluster.plan.settings.name
    if record := _under_way(cluster, attempt.fingerprints):
        run_id = record.kubeflow_run
        status("It is already under way.")
    else:
        record = Retraining.begin(name, attempt.fingerprints)
        with _failing(record):
            run_id = cluster.kubeflow.start(cluster.upload(retraining=record.id))
        record.runs_as(run_id, cluster.site)
    attempt.url = cluster.url("runs", run_id)
    status(attempt.url)
    ending = cluster.wait(run_id)  # If only the waiting fails, the run can finish the record.
    with _failing(record):
        if ending.failure:
            raise (InputError if ending.is_bad_input else FmixbertError)(ending.failure)
        outcome = record.outcome()
    attempt.report = Run(connect(), outcome.run_id).links(cluster.profile.mlflow_url).report
    theirs = Registry(name).tags(outcome.model_version)["code_version"]
    if theirs != code_version():
        attempt.warning = (
            f"The images hold fmixbert {theirs}, and this command is {code_version()}. "
            "To train with this code, build images and name them in the profile."
        )
    return outcome


def _under_way(cluster: Submission, wanted: dict[str, str]) -> "Retraining | None":
    """Return the record of the same retraining, if an earlier command gave up waiting for it."""
    from fmixbert.tracking.retrainings import Retraining

    for record in Retraining.unfinished(cluster.plan.settings.name):
        if record.kubeflow_run and record.fingerprints == wanted:
            with suppress(InputError):  # Its run was deleted.
                if not cluster.kubeflow.state(record.kubeflow_run).is_final:
                    return record
    return None


@contextmanager
def _failing(record: "Retraining") -> Iterator[None]:
    """Mark the record as failed if the block fails."""
    try:
        yield
    except BaseException:
        with suppress(Exception):  # The first error says more.
            record.fail()
        raise


def _summarise(
    file: Path | None,
    title: str,
    data: str,
    attempt: _Attempt,
    outcome: Outcome | None,
    error: str = "",
) -> None:
    if file:
        from fmixbert.report.summary import retraining_summary

        facts = {"Data": data, "Why": attempt.reason, "Warning": attempt.warning, "Error": error}
        known = {name: redacted(one) for name, one in facts.items() if one}
        _append(file, retraining_summary(title, known, outcome, attempt.url))


def _append(file: Path | None, text: str) -> None:
    if file:
        with file.open("a", encoding="utf-8") as stream:
            stream.write(text)
