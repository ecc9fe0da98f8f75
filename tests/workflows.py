"""What a look at a run finds, in the form and the words of Argo 3.7 and 4.0 under Kubeflow."""

import json
import zlib
from dataclasses import dataclass, field

NAME, TEMPLATE = "fmixbert-train-x7k2p", "metadata-0-1-retry-system-container-impl"
LAUNCHER = "I0108 10:00:01.000000      30 main.go:66] Setting log level to: '1'\n"


@dataclass
class Pod:
    step: str
    phase: str = "Succeeded"
    message: str = ""
    log: str = ""
    attempt: int = 0  # as the server counts them, anew after each retry call
    minute: int = 0
    is_retried: bool = False
    retries: int = 2
    is_synced: bool = True  # whether Argo has heard of its outputs

    @property
    def node(self):
        return f"{NAME}-{zlib.crc32(f'{self.step}{self.attempt}'.encode())}"

    def nodes(self):
        task, identifier = f"{NAME}(0).root(0).{self.step}(0).executor", self.node
        patch = {"containers": [{"name": "main", "resources": {"limits": {"memory": "12Gi"}}}]}
        inputs = {"pod-spec-patch": json.dumps(patch), "retry-max-count": str(self.retries)}
        has_ended = self.phase not in ("Pending", "Running")
        pod = {
            "id": identifier,
            "name": f"{task}({self.attempt})",
            "type": "Pod",
            "templateName": TEMPLATE,
            "phase": self.phase,
            "message": self.message,
            "startedAt": f"2027-01-08T10:{self.minute:02}:00Z",
            "finishedAt": f"2027-01-08T10:{self.minute:02}:42Z" if has_ended else None,
            "outputs": {
                "artifacts": [{"name": "main-logs"}] if has_ended and self.is_synced else []
            },
            "taskResultSynced": has_ended and self.is_synced,
            "inputs": {"parameters": [{"name": n, "value": v} for n, v in inputs.items()]},
        }
        phase = "Running" if self.is_retried else self.phase
        retry = {
            "id": task,
            "name": task,
            "type": "Retry",
            "phase": phase,
            "children": [identifier],
        }
        return {identifier: pod, task: retry}


@dataclass
class Look:
    state: str
    pods: list[Pod] = field(default_factory=list)
    fields: dict = field(default_factory=dict)  # more of the run's own
    spec: dict = field(default_factory=dict)
    status: dict = field(default_factory=dict)

    def manifest(self):
        nodes = {key: node for pod in self.pods for key, node in pod.nodes().items()}
        status = {"phase": self.state.capitalize(), "nodes": nodes, **self.status}
        workflow = {"metadata": {"name": NAME}, "spec": self.spec, "status": status}
        return {"pipeline_runtime": {"workflow_manifest": json.dumps(workflow)}}

    def log(self, name):
        """The log of the pod, or of Argo's node, with this name."""
        (pod,) = (one for one in self.pods if name.replace(f"-{TEMPLATE}", "") == one.node)
        return LAUNCHER + pod.log
