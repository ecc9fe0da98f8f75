"""Reading the Argo workflow behind a Kubeflow run. Only it says what became of each pod."""

import base64
import gzip
import json
import re
from dataclasses import dataclass
from datetime import datetime
from typing import Any

ARCHIVED_LOG = "main-logs"  # the artifact in which Argo keeps an ended pod's log

_DRIVER = "-driver"
_ATTEMPT = re.compile(r"\(\d+\)")
_DRIVER_RETRIES = 2


@dataclass(frozen=True)
class Attempt:
    """One pod: an attempt at a step, or at the driver with which Kubeflow prepares it."""

    pod: str
    node: str  # Argo's id for it
    task: str  # the same for all attempts at a task, and another for each turn of a loop
    step: str
    is_driver: bool
    phase: str
    message: str
    started: datetime
    seconds: float | None  # None until it has ended
    retries: int  # that the profile allows
    memory: str
    will_be_retried: bool  # by the server
    has_archived_log: bool

    @property
    def key(self) -> tuple[str, datetime]:
        """Its identity. The name is not enough, as Kubeflow's retry call uses it again."""
        return self.pod, self.started

    @property
    def has_failed(self) -> bool:
        return self.phase in ("Failed", "Error")


class Workflow:
    def __init__(self, manifest: dict[str, Any]) -> None:
        self._name: str = manifest["metadata"].get("name", "")
        self._spec, self._status = manifest["spec"], manifest.get("status", {})

    @property
    def was_stopped(self) -> bool:
        """Whether someone stopped it, through Kubeflow or through Argo."""
        return bool(self._spec.get("activeDeadlineSeconds") == 0 or self._spec.get("shutdown"))

    @property
    def has_failed(self) -> bool:
        return self._status.get("phase") in ("Failed", "Error")

    @property
    def ran_out_of_time(self) -> bool:
        deadline, seconds = self._spec.get("activeDeadlineSeconds"), _seconds(self._status)
        return bool(deadline and seconds and seconds >= deadline)

    @property
    def message(self) -> str:
        return str(self._status.get("message", ""))

    def attempts(self) -> list[Attempt]:
        """Return every pod, the oldest first."""
        nodes = self._status.get("nodes", {})
        if packed := self._status.get("compressedNodes"):  # as in a large workflow
            nodes = json.loads(gzip.decompress(base64.b64decode(packed)))
        retrying = {
            child
            for node in nodes.values()
            if node["type"] == "Retry" and node["phase"] == "Running"
            for child in node.get("children", ())
        }
        pods = [node for node in nodes.values() if node["type"] == "Pod" and node.get("startedAt")]
        found = [self._attempt(node, node["id"] in retrying) for node in pods]
        return sorted(found, key=lambda one: (one.started, one.pod))

    def _attempt(self, node: dict[str, Any], will_be_retried: bool) -> Attempt:
        # As in NAME.root.ingest.executor(0), or NAME.root.ingest-driver
        task = _ATTEMPT.sub("", node["name"])
        step = task.removesuffix(".executor").rpartition(".")[2]
        parameters = node.get("inputs", {}).get("parameters", ())
        inputs = {one["name"]: one.get("value", "") for one in parameters}
        (container, *_) = json.loads(inputs.get("pod-spec-patch") or "{}").get("containers", [{}])
        artifacts = node.get("outputs", {}).get("artifacts", ())
        # Argo can learn that a pod has ended before it learns of the pod's log.
        is_unreported = node.get("taskResultSynced") is False and not self._status.get("finishedAt")
        has_exited = node["phase"] in ("Succeeded", "Failed")
        return Attempt(
            pod=f"{self._name}-{node['templateName']}-{node['id'].rpartition('-')[2]}",
            node=node["id"],
            task=task,
            step=step.removesuffix(_DRIVER),
            is_driver=step.endswith(_DRIVER),
            phase="Running" if has_exited and is_unreported else node["phase"],
            message=node.get("message", ""),
            started=datetime.fromisoformat(node["startedAt"]),
            seconds=_seconds(node),
            retries=int(inputs.get("retry-max-count", _DRIVER_RETRIES)),
            memory=container.get("resources", {}).get("limits", {}).get("memory", ""),
            will_be_retried=will_be_retried,
            has_archived_log=any(one["name"] == ARCHIVED_LOG for one in artifacts),
        )


def _seconds(status: dict[str, Any]) -> float | None:
    if not (status.get("startedAt") and status.get("finishedAt")):
        return None
    start, end = (datetime.fromisoformat(status[key]) for key in ("startedAt", "finishedAt"))
    return (end - start).total_seconds()
