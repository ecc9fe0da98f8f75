"""Running the command against a real Kubeflow, and disturbing the pods of those runs only."""

import json
import os
import re
import shlex
import subprocess
import sys
import time
import uuid
from pathlib import Path

from fmixbert.data import s3
from fmixbert.data.example import synthetic_reviews
from fmixbert.pipelines.connection import Connection
from fmixbert.pipelines.kubeflow import Kubeflow
from fmixbert.pipelines.profile import profile_from
from fmixbert.tracking.store import connect, retrainings_experiment

PATIENCE = 1800  # seconds, for anything
QUICK = "--preset fast --set model.off_the_shelf=null --set train.max_steps=20"
# Long enough to be interrupted twice, which on a GPU it would not be.
SLOW = (
    "--no-gpu --method bert --set model.off_the_shelf=null --set train.checkpoint_seconds=8 "
    "--set train.min_steps=300 --set train.max_steps=300"
)


def until(find, what, seconds=PATIENCE):
    """Return the first true value of `find()`."""
    end = time.monotonic() + seconds
    while not (found := find()):
        assert time.monotonic() < end, f"waited in vain for {what}"
        time.sleep(2)
    return found


class Command:
    """The command, running in the background."""

    def __init__(self, arguments, variables, folder):
        self._out, self._err = (folder / f"{uuid.uuid4().hex}.{one}" for one in ("out", "err"))
        with self._out.open("w") as out, self._err.open("w") as err:
            command = [sys.executable, "-m", "fmixbert", *arguments]
            self.process = subprocess.Popen(command, stdout=out, stderr=err, env=variables)

    @property
    def stderr(self):
        return self._err.read_text()

    @property
    def stdout(self):
        return self._out.read_text()

    @property
    def run_id(self):
        return self.says(r"/runs/details/([\w-]+)")[1]

    def says(self, pattern, seconds=PATIENCE):
        def find():
            has_ended = self.process.poll() is not None
            found = re.search(pattern, self.stderr + self.stdout)
            assert found or not has_ended, self.stderr
            return found

        return until(find, pattern, seconds)

    def ends_with(self, status):
        assert self.process.wait(PATIENCE) == status, self.stderr
        print(self.stderr, self.stdout, sep="")  # for pytest's -rP
        return self

    def json(self):
        return json.loads(self.ends_with(0).stdout)


class Cluster:
    """One cluster, with a model name and a folder in the bucket that are these tests' own."""

    def __init__(self, host, profile, folder):
        self.host, self.folder = host, folder
        self.name = f"cluster-test-{uuid.uuid4().hex[:8]}"
        given = profile_from({"profile": profile})
        assert given.bucket, "The profile needs a bucket."
        self.bucket = f"{given.bucket}/{self.name}"
        self.profile = given.model_copy(update={"bucket": self.bucket})
        self.kubeflow, self.client = Kubeflow(host, given.namespace), Connection(host)
        self.experiment = self.kubeflow.experiment(self.name)
        self.data, self._commands = f"{self.bucket}/export", []
        reviews = synthetic_reviews(900, 0, 400, unrated_share=0.1).drop("meant")
        s3.put(f"{self.data}/reviews.csv", reviews.write_csv().encode())

    def start(self, command, options="", data=None, only_the_token=False, **profile):
        """Start a command. The keywords change the profile."""
        file = Path(self.folder, f"{uuid.uuid4().hex}.yaml")
        file.write_text(json.dumps(self.profile.model_dump(exclude_unset=True) | profile))
        arguments = [command, data or self.data, "--host", self.host, "--profile", str(file)]
        if "--pipeline monitor" not in options:
            options += " " + os.environ.get("OPTIONS", "")
        arguments += ["--set", f"name={self.name}", *shlex.split(options)]
        hidden = ("MLFLOW_", "AWS_ACCESS", "AWS_SECRET") if only_the_token else ()
        variables = {key: one for key, one in os.environ.items() if not key.startswith(hidden)}
        self._commands.append(Command(arguments, variables, self.folder))
        return self._commands[-1]

    def kubectl(self, *arguments, namespace=None, check=True):
        namespace = namespace or self.profile.namespace or "kubeflow"
        command = ["kubectl", "--namespace", namespace, *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=check).stdout

    @property
    def retries_every_loss(self):
        """Whether the server needs no waiting command for that."""
        arguments = "get", "configmap", "workflow-controller-configmap", "--output", "yaml"
        config = self.kubectl(*arguments, namespace="kubeflow", check=False)
        return self.kubeflow.release >= (2, 18) or re.search(r"retryPolicy: Always", config)

    def attempts(self, run_id, step):
        workflow = self.kubeflow.workflow(run_id)
        found = workflow.attempts() if workflow else ()
        return [one for one in found if one.step == step and not one.is_driver]

    def log(self, run_id, step):
        """The log of the step's last attempt."""
        return self.kubeflow.log(run_id, self.attempts(run_id, step)[-1])

    def training_pod(self, run_id, words):
        """Wait for a train-fmix pod that has said these words and stored a checkpoint since."""

        def find():
            assert self.kubeflow.state(run_id).name != "SUCCEEDED"
            pods = [one.pod for one in self.attempts(run_id, "train-fmix") if not one.seconds]
            logs = {pod: self.kubectl("logs", pod, "-c", "main", check=False) for pod in pods}
            return next((pod for pod, log in logs.items() if words in log), None)

        pod = until(find, f"train-fmix to say {words!r}")
        before = s3.etags(folder := f"{self.bucket}/checkpoints")
        until(lambda: s3.etags(folder) != before, "a checkpoint")
        return pod

    def signal(self, pod, arguments):
        self.kubectl("exec", pod, "-c", "main", "--", "sh", "-c", f"kill {arguments}", check=False)

    def lose_both_kinds_of_pod(self, run_id):
        self.kubectl("delete", "pod", self.training_pod(run_id, "progress"), "--wait=false")
        self.signal(self.training_pod(run_id, "carrying on from step"), "-TERM 1")

    def runs(self):
        listed = self.client.list_runs(page_size=200, experiment_id=self.experiment)
        return sorted(listed.runs or (), key=lambda run: run.created_at)

    def schedules(self):
        return self.client.list_recurring_runs(experiment_id=self.experiment).recurring_runs or []

    def final_state(self, run_id):
        until(lambda: self.kubeflow.state(run_id).is_final, "the run's end")
        return self.kubeflow.state(run_id).name

    def mlflow_runs(self, query):
        client = connect()
        found = map(client.get_experiment_by_name, (self.name, retrainings_experiment(self.name)))
        return client.search_runs([one.experiment_id for one in found if one], query)

    def stop_own_work(self):
        for command in self._commands:
            command.process.kill()
        for schedule in self.schedules():
            self.client.delete_recurring_run(schedule.recurring_run_id)
        for run in self.runs():
            if not self.kubeflow.state(run.run_id).is_final:
                self.kubeflow.stop(run.run_id)

    def delete_data(self):
        s3.delete(self.bucket)
