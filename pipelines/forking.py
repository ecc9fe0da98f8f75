"""Local tasks as forks of one process, which imports the slow libraries while ingest runs.

A task still has a process of its own, and runs its compiled component through KFP's executor.
"""

import gc
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

# Not polars, whose threads would not survive a fork.
PRELOADED = [
    "kfp.dsl.executor_main",
    "mlflow.store.tracking.sqlalchemy_store",
    "scipy.stats",
    "sklearn.linear_model",
    "transformers.models.auto.modeling_auto",
    "transformers.models.auto.tokenization_auto",
    "transformers.models.bert.modeling_bert",
]
# These come first and need few of those, so they start afresh rather than wait.
_EARLY = {"ingest", "filter", "back_translate", "split_by_ratio"}
_SUCCESS = "The forked task has finished.\n"

Launcher = Callable[[list[str], dict[str, str] | None], int]


@contextmanager
def forking(afresh: Launcher) -> Iterator[Launcher]:
    """Yields what takes the place of `afresh`, which is KFP's own way to start a task."""
    # macOS's system libraries and an opened CUDA driver do not survive a fork.
    if sys.platform != "linux" or shutil.which("nvidia-smi"):
        yield afresh
        return
    requests, servers_end = socket.socketpair()
    with servers_end:
        server = subprocess.Popen(
            [sys.executable, "-m", __name__],
            stdin=servers_end.fileno(),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )

    def launch(full_command: list[str], env_vars: dict[str, str] | None = None) -> int:
        function = full_command[full_command.index("--function_to_execute") + 1]
        if function in _EARLY or server.poll() is not None:
            return afresh(full_command, env_vars)
        ours, tasks_end = socket.socketpair()
        with tasks_end:
            socket.send_fds(requests, [b"."], [tasks_end.fileno()])
        with ours, ours.makefile(encoding="utf-8", errors="replace") as log:
            ours.sendall(json.dumps([full_command, env_vars or {}]).encode())
            ours.shutdown(socket.SHUT_WR)
            has_finished = False
            for line in log:
                print(line, end="")
                has_finished |= line == _SUCCESS
        return 0 if has_finished else 1

    try:
        yield launch
    finally:
        requests.close()
        server.kill()
        server.wait()


def execute(command: list[str]) -> None:
    """What a component's shell command does, but in this process."""
    from kfp.dsl.executor_main import executor_main

    _shell, _flags, _script, source, *arguments = command
    with tempfile.TemporaryDirectory() as scratch:
        (module := Path(scratch, "ephemeral_component.py")).write_text(source, encoding="utf-8")
        sys.argv = ["executor_main", "--component_module_path", str(module), *arguments]
        executor_main()


def _fork_on_request() -> int:
    """Returns only in a fork, with the socket that its task comes through."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # so that ended tasks need no waiting for
    requests = socket.socket(fileno=os.dup(0))
    while channels := socket.recv_fds(requests, 1, 1)[1]:
        if os.fork() == 0:
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            return channels[0]
        os.close(channels[0])
    sys.exit()


def _serve() -> None:
    gc.disable()
    for name in PRELOADED:
        import_module(name)
    gc.freeze()
    gc.enable()
    channel = _fork_on_request()
    for standard in (0, 1, 2):
        os.dup2(channel, standard)
    with os.fdopen(channel, "rb") as request:
        command, variables = json.load(request)
    os.environ.update(variables)
    execute(command)
    print("\n" + _SUCCESS, end="", flush=True)


if __name__ == "__main__":
    _serve()
