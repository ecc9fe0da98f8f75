"""Running each task of a local pipeline in a process of its own.

Importing torch, transformers and MLflow anew would take most of a short task's time. So tasks are
forks of `multiprocessing`'s fork server, which imports them once, while the first task runs.
"""

import gc
import multiprocessing
import os
import platform
import shutil
import signal
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from multiprocessing import forkserver
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import TextIO

from fmixbert.core.errors import InputError
from fmixbert.core.process import set_up_own_process

# Not polars, whose threads would not survive a fork.
PRELOADED = [
    "fmixbert.steps",
    "kfp.dsl.executor_main",
    "mlflow.store.tracking.sqlalchemy_store",
    "scipy.stats",
    "sklearn.linear_model",
    "transformers.models.auto.modeling_auto",
    "transformers.models.auto.tokenization_auto",
    "transformers.models.bert.modeling_bert",
]
_is_first_task = True


@cache
def start_fork_server() -> bool:
    """Start the server's imports in the background. Return whether this machine can fork tasks."""
    if platform.system() == "Windows":  # Tasks are stopped and followed by POSIX means.
        raise InputError("Training needs Linux or macOS. On Windows, run it under WSL.")
    # macOS's system libraries and an opened CUDA driver do not survive a fork.
    if sys.platform != "linux" or shutil.which("nvidia-smi"):
        return False
    forkserver.set_forkserver_preload(PRELOADED)
    # It may outlive a command that fails early, and must not keep that command's pipes open.
    with _output_discarded():
        forkserver.ensure_running()
    return True


class Tasks:
    """The processes of one run. `scratch` takes their temporary files, which a kill would leave."""

    def __init__(self, variables: Mapping[str, str], scratch: Path) -> None:
        self.variables, self._scratch = variables, scratch
        self._running: set[BaseProcess] = set()
        self._is_stopped = False

    def run(self, full_command: list[str], env_vars: Mapping[str, str] | None = None) -> int:
        """Run a compiled component, print its output, and return its exit status."""
        global _is_first_task
        if self._is_stopped:  # KFP's threads would still retry, and start the rest of a loop.
            raise InterruptedError
        method = "forkserver" if start_fork_server() and not _is_first_task else "spawn"
        _is_first_task = False
        variables = {**os.environ, **self.variables, **(env_vars or {})}
        process, log = _start_task(method, full_command, variables, self._scratch)
        self._running.add(process)
        with log:
            if self._is_stopped:
                process.terminate()
            try:
                sys.stdout.writelines(log)
            except KeyboardInterrupt:
                sys.stdout.writelines(log)  # The task is saving its work.
                raise
        process.join()
        self._running.remove(process)
        return process.exitcode or 0

    def stop(self) -> None:
        """Ask the running tasks to save their work and end, and start no others."""
        self._is_stopped = True
        for process in list(self._running):
            process.terminate()


def _start_task(
    method: str, command: list[str], variables: Mapping[str, str], scratch: Path
) -> tuple[BaseProcess, TextIO]:
    """Start a compiled component's command. Return its process, and a stream of its output."""
    context = multiprocessing.get_context(method)
    reader, writer = context.Pipe(duplex=False)
    with reader, writer:
        arguments = command, variables, scratch, writer
        process = context.Process(target=be_task, args=arguments)  # type: ignore[attr-defined]
        process.start()
        return process, os.fdopen(os.dup(reader.fileno()), encoding="utf-8", errors="replace")


def be_task(
    command: list[str], variables: Mapping[str, str], scratch: Path, output: Connection
) -> None:
    """Do what the component's shell command does, in this process."""
    gc.freeze()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The command passes Ctrl-C on, once, as SIGTERM.
    threading.Thread(target=_end_with_parent, daemon=True).start()
    for standard in (1, 2):
        os.dup2(output.fileno(), standard)
    os.environ.clear()
    os.environ.update(variables)
    set_up_own_process()
    scratch.mkdir(parents=True, exist_ok=True)
    tempfile.tempdir = tempfile.mkdtemp(dir=scratch)
    from kfp.dsl.executor_main import executor_main

    _shell, _flags, _script, source, *arguments = command
    module = Path(tempfile.tempdir, "ephemeral_component.py")
    module.write_text(source, encoding="utf-8")
    sys.argv = ["executor_main", "--component_module_path", str(module), *arguments]
    executor_main()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)


@contextmanager
def _output_discarded() -> Iterator[None]:
    saved = {standard: os.dup(standard) for standard in (1, 2)}
    with Path(os.devnull).open("wb") as nowhere:
        for standard in saved:
            os.dup2(nowhere.fileno(), standard)
    try:
        yield
    finally:
        for standard, copy in saved.items():
            os.dup2(copy, standard)
            os.close(copy)
