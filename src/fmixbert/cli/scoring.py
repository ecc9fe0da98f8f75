"""`fmixbert predict`, `monitor` and `serve`."""

import logging
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from fmixbert.cli import options as o
from fmixbert.cli.terminal import print_json, print_lines, showing_progress

app = typer.Typer()

Threshold = Annotated[
    float | None,
    Option(
        metavar="P",
        min=0,
        max=1,
        help="Flag a review when p_negative reaches this.",
        show_default="the model's own",
    ),
]


@app.command()
@o.shared("text", "encoding", *o.CONFIG)
def predict(
    source: Annotated[str, Argument(metavar="INPUT", help="A file, a folder or an s3:// address.")],
    output: Annotated[Path, Option(metavar="FILE", help="Its ending sets the format.")],
    model: o.Model = "champion",
    threshold: Threshold = None,
    as_json: o.Json = False,
    verbose: o.Verbose = False,
    **options: Any,
) -> None:
    """Score each row of a file with a registered model."""
    from fmixbert.api import prediction
    from fmixbert.core.lineage import spelled

    with showing_progress():
        result = prediction.predict(source, output, model, threshold, **options)
    if as_json:
        print_json(result)
        return
    print_lines(f"Wrote {output} with {result.model}: {spelled(result.counts) or 'no rows'}.")
    if result.threshold is not None:
        print_lines(f"A review is flagged as negative from p_negative {result.threshold:.3g}.")
    if result.negative_share:
        complaints = result.negative_share.in_words(result.scored)
        print_lines(f"Allowing for the model's errors, the number of complaints is {complaints}.")
    elif result.scored:
        print_lines("The model's errors on such reviews are unknown, so its count may be far off.")


@app.command()
@o.shared(
    "text", "rating", "label", "scale", "id", "slice", "date", "corrections", "encoding", *o.CONFIG
)
def monitor(
    data: Annotated[str, Argument(help="New reviews: a file, a folder or an s3:// address.")],
    model: o.Model = "champion",
    fail_if_drifted: o.FailIfDrifted = False,
    as_json: o.Json = False,
    verbose: o.Verbose = False,
    **options: Any,
) -> None:
    """Count and sort the complaints in new reviews, and check that the model still fits them."""
    from fmixbert.api import monitoring
    from fmixbert.cli.summaries import print_findings

    with showing_progress():
        findings = monitoring.monitor(data, model, **options)
    if as_json:
        print_json(findings)
    else:
        print_findings(findings)
    if fail_if_drifted and findings.drift.detected:
        raise typer.Exit(o.REFUSED)


@app.command()
@o.shared(*o.CONFIG)
def serve(
    model: o.Model = "champion",
    host: Annotated[
        str, Option(help="Beyond loopback, set a token in FMIXBERT_SERVE_TOKEN.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(min=1, max=65_535)] = 5001,
    threshold: Threshold = None,
    no_token: Annotated[
        bool, Option("--no-token", help="Listen beyond loopback without a token.")
    ] = False,
    **options: Any,
) -> None:
    """Score over HTTP. An alias is followed, so promotions and rollbacks take effect."""
    from fmixbert.api import serving

    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    logging.getLogger("fmixbert").setLevel(logging.INFO)
    serving.serve(model, host, port, threshold, no_token, **options)
