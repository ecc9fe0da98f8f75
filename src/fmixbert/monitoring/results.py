"""What `monitor` leaves behind: its page, its list to label and its MLflow run."""

from contextlib import AbstractContextManager
from pathlib import Path

import polars as pl

from fmixbert.core.home import REPORT
from fmixbert.data.writers import write_table
from fmixbert.monitoring.batch import READABLE_RATING, Batch
from fmixbert.monitoring.findings import Findings, analyse
from fmixbert.monitoring.page import render_findings
from fmixbert.monitoring.tally import Tally
from fmixbert.settings import Settings
from fmixbert.tracking.runs import Run, resumed_run
from fmixbert.tracking.store import connect, experiment_id

_TO_LABEL = "to_label.csv"
_BATCH_TAG = "monitored_batch"


def tracked(batch: Batch, name: str) -> AbstractContextManager[Run]:
    """Open the batch's MLflow run, and create it unless an earlier attempt has."""
    client = connect()
    experiment = experiment_id(client, name)
    for earlier in client.search_runs([experiment], f"tags.{_BATCH_TAG} = '{batch.id}'"):
        return resumed_run(earlier.info.run_id)
    tags = {_BATCH_TAG: batch.id, "monitored_version": str(batch.version or "unregistered")}
    run = client.create_run(experiment, tags=tags, run_name=f"monitor {batch.source}")
    return resumed_run(run.info.run_id)


def write_findings(batch: Batch, tally: Tally, settings: Settings, folder: Path) -> Findings:
    """Analyse the batch, and write its page and its list to `folder`."""
    findings = analyse(tally, batch.reference, batch.knows_its_texts, batch.slice_spellings)
    findings.model, findings.skipped = batch.model, batch.skipped
    findings.report, findings.to_label = str(folder / REPORT), str(folder / _TO_LABEL)
    page = render_findings(findings, batch.source, settings)
    (folder / REPORT).write_text(page, encoding="utf-8")
    listed = tally.to_label.select(
        "text",
        pl.lit(None, pl.String).alias("corrected"),
        READABLE_RATING,
        pl.col("p_negative").round(3),
        "file",
        "row",
    )
    if name := settings.data.id:
        ids = tally.to_label["id"].alias("id" if name.casefold() in listed.columns else name)
        listed = listed.with_columns(ids)
    write_table([listed], folder / _TO_LABEL)
    return findings


def log_findings(run: Run, findings: Findings, folder: Path) -> None:
    """Log the findings and the files in `folder`, and put the run's id in `findings`."""
    findings.run_id = run.id
    shares = {f"negative_share_{key}": value for key, value in findings.negative_share}
    run.log_metrics_at(0, shares | findings.model_dump(include={"rows", "rated", "flagged"}))
    run.client.set_tag(run.id, "drifted", str(findings.drift.detected).lower())
    run.client.log_dict(run.id, findings.model_dump(), "monitor.json")
    run.client.log_artifacts(run.id, str(folder))
