"""The record of each finished run: its fingerprints and its outcome, as an MLflow run.

`run`, `retrain` and scheduled runs all read and write it. On a cluster the pipeline's last step
finishes the record, so a retraining counts even if nobody was left waiting for it.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from mlflow.entities import Run as StoredRun
from mlflow.entities import RunTag

from fmixbert.core.errors import InputError
from fmixbert.gate.verdicts import Outcome
from fmixbert.tracking import leases
from fmixbert.tracking.store import (
    MISSING,
    connect,
    experiment_id,
    ignoring,
    retrainings_experiment,
)

_FORMAT = "1"
_FINGERPRINT = "fingerprint."
_FOLDER = "run_folder"  # Only its name, so that the home can be moved.
_OUTCOME = "outcome.json"


@dataclass(frozen=True)
class Retraining:
    stored: StoredRun

    @classmethod
    def begin(cls, model: str, fingerprints: Mapping[str, str], folder: str | None = None) -> Self:
        tags = {_FINGERPRINT + part: one for part, one in fingerprints.items()}
        tags |= {"format": _FORMAT} | ({_FOLDER: folder} if folder else {})
        tags |= leases.own_kubeflow_tags()
        return cls(connect().create_run(_experiment(model), tags=tags, run_name="retraining"))

    @classmethod
    def load(cls, identifier: str) -> Self:
        with ignoring(MISSING):
            return cls(connect().get_run(identifier))
        raise InputError(
            f"The retraining {identifier} is not on this MLflow server. MLFLOW_TRACKING_URI must "
            "name the same server for `fmixbert retrain` as in the cluster's Secret."
        )

    @classmethod
    def latest(cls, model: str, folder: str | None = None) -> Self | None:
        """Return the newest finished record, of any run or of the one in this run folder.

        Records of another format are passed over, which at worst costs one retraining.
        """
        conditions = [f"tags.format = '{_FORMAT}'", "attributes.status = 'FINISHED'"]
        conditions += [f"tags.{_FOLDER} = '{folder}'"] if folder else []
        found = connect().search_runs(
            [_experiment(model)],
            " and ".join(conditions),
            max_results=1,
            order_by=["attributes.end_time DESC", "attributes.start_time DESC"],
        )
        return cls(found[0]) if found else None

    @classmethod
    def unfinished(cls, model: str) -> list[Self]:
        """Return the newest records that have no result. Their runs may be going on, or retried."""
        query = f"tags.format = '{_FORMAT}' and attributes.status != 'FINISHED'"
        return [
            cls(one) for one in connect().search_runs([_experiment(model)], query, max_results=5)
        ]

    @property
    def is_under_way(self) -> bool:
        """Whether another Kubeflow run than this task's is working on it."""
        return self.stored.info.status == "RUNNING" and leases.is_alive_elsewhere(self.stored)

    @property
    def id(self) -> str:
        return str(self.stored.info.run_id)

    @property
    def fingerprints(self) -> dict[str, str]:
        return {
            tag.removeprefix(_FINGERPRINT): value
            for tag, value in self.stored.data.tags.items()
            if tag.startswith(_FINGERPRINT)
        }

    @property
    def kubeflow_run(self) -> str:
        return str(self.stored.data.tags.get(leases.KUBEFLOW_RUN, ""))

    def runs_as(self, kubeflow_run: str, site: str) -> None:
        tags = leases.kubeflow_tags(kubeflow_run, site, leases.BETWEEN_TASKS)
        connect().log_batch(self.id, tags=[RunTag(*item) for item in tags.items()])

    def reopen(self) -> None:
        """Mark it as running, since an earlier attempt of a task may have marked it as failed."""
        connect().update_run(self.id, "RUNNING")

    def finish(self, outcome: Outcome) -> None:
        client = connect()
        client.log_text(self.id, outcome.model_dump_json(), _OUTCOME)
        client.set_tag(self.id, "model_version", str(outcome.model_version))
        client.update_run(self.id, name=f"version {outcome.model_version}")
        client.set_terminated(self.id, "FINISHED")

    def fail(self) -> None:
        connect().set_terminated(self.id, "FAILED")

    def outcome(self) -> Outcome:
        with TemporaryDirectory(prefix="fmixbert-") as scratch:
            file = connect().download_artifacts(self.id, _OUTCOME, scratch)
            return Outcome.model_validate_json(Path(file).read_bytes())


def changes_since(last: Retraining | None, fingerprints: Mapping[str, str]) -> str:
    """Say what has changed since that run, as in "the data changed", or return "" if nothing."""
    if last is None:
        return "none has finished before"
    parts = [part for part, one in fingerprints.items() if last.fingerprints.get(part) != one]
    return f"the {' and the '.join(parts)} changed" if parts else ""


def _experiment(model: str) -> str:
    return experiment_id(connect(), retrainings_experiment(model))
