"""The commands for a cluster: `compile`, `submit` and `schedule`."""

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
    wait: Annotated[bool, Option("--wait", help="Exit with 1 unless the run succeeds.")] = False,
    as_json: o.Json = False,
    verbose: o.Verbose = False,
    **options: Any,
) -> None:
    """Start a run on Kubeflow, and print its URL."""
    with showing_progress():
        run = fmixbert.submit(data, host, pipeline, wait, **options)
    if as_json:
        print_json(run)
    else:
        typer.echo(run.url)
    if run.failure:
        raise fmixbert.FmixbertError(run.failure)
    if wait:
        typer.echo("The run succeeded.", err=True)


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
