"""Runs each task of kfp.local as a pod would: on a disk of its own, which is gone afterwards."""

import json
import multiprocessing
import os
import shutil
import sys
import tempfile
import threading
from collections import Counter
from pathlib import Path

from fmixbert.core.home import STORAGE_VARIABLE
from fmixbert.pipelines import processes

_FROM_THE_IMAGE = "PYTHONPATH", "OMP_NUM_THREADS", "AWS_EC2_METADATA_DISABLED"
_FROM_THE_SECRET = (
    *("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_DEFAULT_REGION", "AWS_ENDPOINT_URL"),
    *("MLFLOW_TRACKING_URI", STORAGE_VARIABLE),
)


class Pods:
    """A task gets copies of its declared inputs, and only its declared outputs are kept.

    It is never told where the others' files are, and a path that it records leads nowhere later.
    """

    def __init__(self, folder):
        self._context = multiprocessing.get_context(
            "forkserver" if processes.start_fork_server() else "spawn"
        )
        self.folder = folder
        self.started = Counter()  # by function
        self.logs = []
        self.lost_after = {}  # function: the words in its log upon which its node is lost, once
        self.all_lost_after = None  # the same for the whole cluster, until this is set back
        self._running, self._lock, self._is_down = set(), threading.Lock(), False

    def restore(self):
        self.all_lost_after, self._is_down = None, False

    def run(self, full_command, env_vars=None):
        """In the place of kfp.local's run_local_subprocess."""
        function = full_command[full_command.index("--function_to_execute") + 1]
        at = full_command.index("--executor_input") + 1
        task = json.loads(full_command[at])
        with tempfile.TemporaryDirectory(prefix=f"{function}-", dir=self.folder) as disk:
            for stored, own in _relocate(task["inputs"], Path(disk, "in")):
                _transfer(stored, own)
            outputs = _relocate(task["outputs"], Path(disk, "out"))
            answer, own_answer = Path(task["outputs"]["outputFile"]), Path(disk, "answer.json")
            task["outputs"]["outputFile"] = str(own_answer)
            command = [*full_command[:at], json.dumps(task), *full_command[at + 1 :]]
            if status := self._execute(function, command, Path(disk), env_vars or {}):
                return status
            text = own_answer.read_text()
            for stored, own in outputs:
                _transfer(own, stored)
                text = text.replace(json.dumps(str(own)), json.dumps(str(stored)))
            answer.parent.mkdir(parents=True, exist_ok=True)
            answer.write_text(text)
        return 0

    def _execute(self, function, command, disk, declared):
        own = {name: disk / name.lower() for name in ("HOME", "TMPDIR", "FMIXBERT_HOME", "PWD")}
        for folder in own.values():
            folder.mkdir()
        variables = {
            **_image(),
            **{key: os.environ[key] for key in _FROM_THE_SECRET if key in os.environ},
            **declared,
            **{name: str(folder) for name, folder in own.items()},
        }
        log, pods_end = self._context.Pipe(duplex=False)
        with self._lock:
            if self._is_down:
                return 1
            self.started[function] += 1
            pod = self._context.Process(target=_be_a_pod, args=(command, variables, pods_end))
            with pods_end:
                pod.start()
            self._running.add(pod)
        with log, os.fdopen(log.fileno(), closefd=False) as lines:
            losses = [self._watch(function, pod, line) for line in lines]
        with self._lock:
            self._running.remove(pod)
        pod.join()
        return pod.exitcode or int(any(losses))  # A lost node reports no success, however late.

    def _watch(self, function, pod, line):
        """Whether the pod's own node is lost upon this line."""
        with self._lock:
            self.logs.append(line)
            if is_lost := function in self.lost_after and self.lost_after[function] in line:
                del self.lost_after[function]
                _kill([pod])
            if self.all_lost_after and self.all_lost_after in line:
                self._is_down = True
                _kill(self._running)
        return is_lost


def _image():
    return {
        **{key: os.environ[key] for key in _FROM_THE_IMAGE if key in os.environ},
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.defpath]),
        "HF_HUB_OFFLINE": "1",
        "KUBERNETES_SERVICE_HOST": "127.0.0.1",
    }


def _be_a_pod(command, variables, log):
    os.chdir(variables["PWD"])
    processes.be_task(command, variables, Path(variables["TMPDIR"]), log)


def _kill(pods):
    for pod in pods:
        pod.kill()


def _relocate(side, folder):
    """Point a task's inputs or outputs into `folder`. Returns each one's old and new path."""
    places = [
        *((one, "uri") for x in side.get("artifacts", {}).values() for one in x["artifacts"]),
        *((one, "outputFile") for one in side.get("parameters", {}).values()),
    ]
    moves = []
    for number, (holder, key) in enumerate(places):
        stored = Path(holder[key])
        holder[key] = str(folder / str(number) / stored.name)
        moves.append((stored, Path(holder[key])))
    return moves


def _transfer(source, target):
    """As through an object store, which holds files' bytes: no empty folder, link or mode."""
    for file in filter(Path.is_file, [source, *source.rglob("*")]):
        copy = target / file.relative_to(source)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
