"""The commands for a cluster: `compile`, `submit` and `schedule`."""

import time
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

import fmixbert
from fmixbert.cli import options as o
from fmixbert.cli.terminal import print_json, showing_progress

app = typer.Typer()

Data = Annotated[str, Argument(help="An s3:// address, or a file or a folder to upload.")]
Pipeline = Annotated[Literal["train", "tune", "study", "monitor"], Option(help="Which one.")]
Host = Annotated[
    str, Option(metavar="URL", help="Kubeflow Pipelines. A token goes in FMIXBERT_KFP_TOKEN.")
]
_SHARED = *o.METHOD, "model", *o.EXPORT, *o.SETTINGS, *o.PLACEMENT


@app.command("compile")
@o.shared(*_SHARED)
def compile_pipeline(
    output: Annotated[Path, Option(metavar="FILE", help="The YAML file to write.")],
    pipeline: Pipeline = "train",
    **options: Any,
) -> None:
    """Write a pipeline for a Kubeflow cluster, with these settings as its defaults."""
    fmixbert.compile_pipeline(output, pipeline, **options)
    typer.echo(
        f"Wrote {output}. Upload it to Kubeflow, and start a run with `data` set to s3://..."
    )


@app.command()
@o.shared(*_SHARED, "namespace")
def submit(
    data: Data,
    host: Host,
    pipeline: Pipeline = "train",
    wait: Annotated[bool, Option("--wait", help="Show each step, and the result.")] = False,
    fail_if_refused: o.FailIfRefused = False,
    fail_if_drifted: o.FailIfDrifted = False,
    as_json: o.Json = False,
    verbose: o.Verbose = False,
    **options: Any,
) -> None:
    """Start a run on Kubeflow, and print its URL."""
    from fmixbert.cli.summaries import print_cluster_run

    if fail_if_refused and not (wait and pipeline in ("train", "tune")):
        raise fmixbert.InputError("--fail-if-refused needs --wait, and a pipeline that registers.")
    if fail_if_drifted and not (wait and pipeline == "monitor"):
        raise fmixbert.InputError("--fail-if-drifted needs --wait and --pipeline monitor.")
    started = time.monotonic()
    with showing_progress():
        run = fmixbert.submit(data, host, pipeline, wait, **options)
    if as_json:
        print_json(run)
    else:
        typer.echo(run.url)
        if run.result:
            print_cluster_run(run.result, time.monotonic() - started)
    if run.failure:
        raise (fmixbert.InputError if run.is_bad_input else fmixbert.FmixbertError)(run.failure)
    if wait and not run.result:
        unknown = f"The run succeeded, but this server gives no result. See {run.url}"
        if fail_if_refused or fail_if_drifted:
            raise fmixbert.FmixbertError(unknown)
        typer.echo(unknown, err=True)
    keys = dict(run)
    if (fail_if_refused and not keys["promoted"]) or (fail_if_drifted and keys["drift"].detected):
        raise typer.Exit(o.REFUSED)


@app.command()
@o.shared(*_SHARED, "namespace")
def schedule(
    data: Data,
    host: Host,
    cron: Annotated[str, Option(metavar="WHEN", help="Five fields, in UTC.")] = "0 3 * * 1",
    pipeline: Pipeline = "train",
    as_json: o.Json = False,
    verbose: o.Verbose = False,
    **options: Any,
) -> None:
    """Create a recurring run on Kubeflow, or update the one that is there."""
    with showing_progress():
        recurring = fmixbert.schedule(data, host, cron, pipeline, **options)
    if as_json:
        print_json(recurring)
    else:
        typer.echo(recurring.url)
