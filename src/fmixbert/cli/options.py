"""The arguments and options that several commands share, each declared once.

A command names the shared options that it takes, and hands their values to its library call:

    @app.command()
    @shared(*EXPORT, *SETTINGS)
    def inspect(data: Data = None, as_json: Json = False, **options: Any) -> None: ...
"""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, echo

from fmixbert.core.process import show_library_logs

Command = Callable[..., None]

REFUSED = 3  # the exit status when the gate refuses what was asked for


def _option(kind: object, panel: str | None, metavar: str | None, help: str, **more: Any) -> object:
    return Annotated[kind, Option(metavar=metavar, help=help, rich_help_panel=panel, **more)]


_COLUMNS = "Columns (found without these when it is clear)"
_FILES = "Files"
_SETTINGS = "Settings"
_CLUSTER = "Cluster (the options override the profile)"
_SHARED = {
    "method": _option(
        str, None, "NAME", "Such as f_mixbert or bert.", show_default="f_mixbert_plus"
    ),
    "baselines": _option(bool, None, None, "Also train and track the first paper's four methods."),
    "model": _option(str, None, "REF", "For monitor: a version or alias.", show_default="champion"),
    "trials": _option(int, None, None, "How many to try.", min=1, show_default="8"),
    "also": _option(str, None, "A,B", "Search these too, such as mix_beta,learning_rate."),
    "methods": _option(str, None, "A,B", "As for run's --method."),
    "ratios": _option(str, None, "1,40", "Class ratios, 1:N.", show_default="1,10,20,40"),
    "shares": _option(str, None, "2%,8%", "Labelled shares, instead of ratios."),
    "labels": _option(int, None, None, "How many labels each ratio has.", min=1),
    "alphas": _option(str, None, "0.5,0.9", "Also sweep focal alpha."),
    "seeds": _option(int, None, None, "Draws at each level.", show_default="3"),
    "folds": _option(int, None, None, "5 cross-validates.", show_default="1"),
    "text": _option(list[str], _COLUMNS, "COL", "The reviews. Repeat it to join columns."),
    "rating": _option(str, _COLUMNS, "COL", "1 to 5 stars."),
    "label": _option(str, _COLUMNS, "COL", "Polarity, instead of stars."),
    "scale": _option(str, _COLUMNS, "RANGE", "The ratings' scale, such as 10 or 0-4."),
    "id": _option(str, _COLUMNS, "COL", "A review's id, which is copied to the suspect list."),
    "slice": _option(list[str], _COLUMNS, "COL", "Judge each of its values apart. Repeatable."),
    "date": _option(str, _COLUMNS, "COL", "When each review was written."),
    "unrated": _option(str, _FILES, "DATA", "More reviews, without ratings."),
    "corrections": _option(str, _FILES, "FILE", "A table with columns `text` and `corrected`."),
    "encoding": _option(str, _FILES, "NAME", "The files' text encoding."),
    "preset": _option(
        str,
        _SETTINGS,
        "NAME",
        "Or fast, full, fmixbert-paper, mixmatchnl-paper.",
        show_default="quick",
    ),
    "config": _option(Path, _SETTINGS, "FILE", "Settings as YAML."),
    "set": _option(list[str], _SETTINGS, "NAME=VALUE", "One setting. Repeatable."),
    "profile": _option(Path, _CLUSTER, "FILE", "Images, pools and bucket."),
    "namespace": _option(str, _CLUSTER, "NAME", "For multi-user Kubeflow."),
    "bucket": _option(str, _CLUSTER, "URL", "For data, working files and predictions."),
    "image": _option(str, _CLUSTER, "NAME", "One image for every task."),
    "gpu": _option(bool, _CLUSTER, None, "Ask for a GPU to translate, train and evaluate."),
    "gpu_node": _option(list[str], _CLUSTER, "LABEL=VALUE", "Selects the GPU node pool."),
    "secret": _option(str, _CLUSTER, "NAME", "The Secret with MLFLOW_TRACKING_URI."),
    "shards": _option(int, _CLUSTER, None, "Pods that translate, or score.", min=1, max=500),
}

METHOD = "method", "baselines"
GRID = "methods", "ratios", "shares", "labels", "alphas", "seeds", "folds"
LABELLED = "text", "rating", "label", "scale", "unrated", "corrections", "encoding"
EXPORT = *LABELLED, "id", "slice", "date"
CONFIG = "config", "set"
SETTINGS = "preset", *CONFIG
PLACEMENT = "profile", "bucket", "image", "gpu", "gpu_node", "secret", "shards"


def shared(*names: str) -> Callable[[Command], Command]:
    """Add the named options to a command. Those that the user gives arrive in its `**options`."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_options(**values: object) -> None:
            absent = [name for name in names if values[name] is None]
            command(**{name: value for name, value in values.items() if name not in absent})

        declared = inspect.signature(command).parameters.values()
        own = [one for one in declared if one.kind is not one.VAR_KEYWORD]
        keyword = inspect.Parameter.KEYWORD_ONLY
        added = [
            inspect.Parameter(name, keyword, default=None, annotation=_SHARED[name])
            for name in names
        ]
        with_options.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
        return with_options

    return decorate


def _show_logs_if(is_verbose: bool) -> bool:
    if is_verbose:
        show_library_logs()
    return is_verbose


Data = Annotated[
    str | None,
    Argument(
        help="A file, a folder or an s3:// address. Without it, a synthetic example.",
        show_default=False,
    ),
]
Json = Annotated[bool, Option("--json", help="Print one JSON object on stdout.")]
Verbose = Annotated[
    bool,
    Option("--verbose", help="Show the libraries' logs, and tracebacks.", callback=_show_logs_if),
]
KeepSteps = Annotated[bool, Option("--keep-steps", help="Keep each step's outputs after the run.")]
FailIfDrifted = Annotated[
    bool, Option("--fail-if-drifted", help=f"Exit with {REFUSED} if the model no longer fits.")
]
FailIfRefused = Annotated[
    bool, Option("--fail-if-refused", help=f"Exit with {REFUSED} unless the model is promoted.")
]
Model = Annotated[str, Option(metavar="REF", help="A version, alias or folder.")]


def announce_example(data: str | None) -> None:
    if data is None:
        echo("No DATA given: using a synthetic example, whose scores mean nothing.", err=True)
