"""The `step` decorator: what every pipeline step does around its own work."""

import os
import signal
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from functools import wraps
from typing import Concatenate, ParamSpec

from fmixbert.core.errors import (
    FmixbertError,
    InputError,
    RedactingStream,
    described,
    is_outage,
)
from fmixbert.core.gpus import is_gpu_required
from fmixbert.core.links import KUBEFLOW_RUN_VARIABLE
from fmixbert.core.progress import TASK_VARIABLE, duration, emit
from fmixbert.core.task_log import never_silent, write
from fmixbert.settings import Settings

Rest = ParamSpec("Rest")


def step(
    work: Callable[Concatenate[Settings, Rest], str],
) -> Callable[Concatenate[str, Rest], None]:
    """Wrap a function that takes the settings first and returns its one-line summary.

    The wrapper takes the settings as JSON, and reports the step's start, end or failure.
    """
    name = work.__name__.rstrip("_").replace("_", "-")

    @wraps(work)
    def run(settings: str, /, *args: Rest.args, **kwargs: Rest.kwargs) -> None:
        with _as_a_task():
            emit("step_start", step=name)
            try:
                _check_gpu()
                parsed = Settings.model_validate_json(settings)
                with _showing_life(parsed.name):
                    summary = work(parsed, *args, **kwargs)
            except Exception as error:
                is_input, is_down = isinstance(error, InputError), is_outage(error)
                if not isinstance(error, FmixbertError):
                    traceback.print_exc()  # Here, where passwords are masked.
                message = described(error)
                emit("failure", step=name, message=message, is_input=is_input, is_outage=is_down)
                sys.exit(2 if is_input else 1)
            emit("step_end", step=name, summary=summary)

    return run


def _check_gpu() -> None:
    """Fail at once if the task was given a GPU that torch cannot use."""
    if is_gpu_required():
        from fmixbert.model.hardware import best_device

        best_device()


@contextmanager
def _showing_life(model: str) -> Iterator[None]:
    """On Kubeflow, let the log and MLflow tell a task that works from one that is gone."""
    with ExitStack() as stack:
        if os.environ.get(KUBEFLOW_RUN_VARIABLE):
            from fmixbert.tracking.leases import holding_leases

            started = time.monotonic()

            def say_for_how_long() -> None:
                write("progress", f"working for {duration(time.monotonic() - started)}")

            stack.enter_context(never_silent(say_for_how_long))
            stack.enter_context(holding_leases(model))
        yield


@contextmanager
def _as_a_task() -> Iterator[None]:
    """Mask passwords in what is printed, and treat SIGTERM as Ctrl-C so that runs are closed."""
    os.environ[TASK_VARIABLE] = str(os.getpid())
    usual_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with (
            redirect_stdout(RedactingStream(sys.stdout)),
            redirect_stderr(RedactingStream(sys.stderr)),
        ):
            yield
    finally:
        signal.signal(signal.SIGTERM, usual_handler)
        del os.environ[TASK_VARIABLE]
