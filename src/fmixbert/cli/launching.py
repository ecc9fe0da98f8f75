"""Running a pipeline quietly in a folder of its own, for `run`, `tune` and `study`."""

import shlex
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import TypeVar

from fmixbert.cli.terminal import StepDisplay, showing_steps
from fmixbert.config import as_yaml
from fmixbert.errors import InputError
from fmixbert.home import home_folder, local_tracking_uri, tracking_server
from fmixbert.pipelines.local import STEPS
from fmixbert.settings import Settings

Result = TypeVar("Result")

SETTINGS = "settings.yaml"
_LOG = "pipeline.log"
_RESUMES = "The same command carries on from here."


def launch(
    pipeline: Callable[[Path], Result], keep_steps: bool, verbose: bool, resumes: bool
) -> tuple[Result, Path]:
    folder = Path(tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=home_folder("runs")))
    display = StepDisplay()
    try:
        with showing_steps(folder / "events.jsonl", display), ExitStack() as stack:
            log = sys.stderr
            if not verbose:
                log = stack.enter_context((folder / _LOG).open("w", 1, encoding="utf-8"))
            with redirect_stdout(log), redirect_stderr(log):
                result = pipeline(folder)
    except KeyboardInterrupt:
        print("Stopped.", _RESUMES if resumes else "", file=sys.stderr)
        raise
    except RuntimeError as error:
        failure = display.failure
        if failure and failure.is_input:
            shutil.rmtree(folder)
            raise InputError(failure.message) from None
        cause = failure.message if failure else "its process ended early, perhaps out of memory"
        where = "above" if verbose else f"in {folder / _LOG}"
        advice = f"The log is {where}. {_RESUMES if resumes else ''}".rstrip()
        raise RuntimeError(f"step {display.step}: {cause}\n{advice}") from error
    if not keep_steps:
        shutil.rmtree(folder / STEPS)
    return result, folder


def save_settings(settings: Settings, folder: Path) -> None:
    # The file may be reused on real reviews.
    reusable = settings.changed({"data.synthetic": False})
    (folder / SETTINGS).write_text(as_yaml(reusable), encoding="utf-8")


def how_to_browse(run_id: str) -> str:
    if tracking_server():
        return f"MLflow run {run_id} on your server"
    return f"{program('mlflow')} ui --backend-store-uri {shlex.quote(local_tracking_uri())}"


def program(name: str) -> str:
    """A command of this environment, which `make run` does not put on the PATH."""
    path = Path(sys.executable).with_name(name)
    return name if shutil.which(name) == str(path) else shlex.quote(str(short(path)))


def short(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
