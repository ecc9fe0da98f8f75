"""Monitoring a batch of new reviews: scoring it, and writing its page, list and MLflow run."""

import tempfile
import time
from contextlib import AbstractContextManager
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

import polars as pl

from fmixbert.api.frames import Data, as_location, with_locations
from fmixbert.api.loading import FoundModel, ModelReference, finding
from fmixbert.core.errors import InputError
from fmixbert.core.home import REPORT, RUNS, home_folder
from fmixbert.core.process import in_own_process, keep_freed_memory
from fmixbert.core.progress import progress_bar
from fmixbert.monitoring.findings import Findings, analyse, choose_to_label
from fmixbert.monitoring.reference import training_keys
from fmixbert.settings import Settings
from fmixbert.settings.scoring import monitor_settings

if TYPE_CHECKING:
    from fmixbert.model.scorer import Scorer
    from fmixbert.tracking.runs import Run

_TO_LABEL = "to_label.csv"
_SCORED_AT_ONCE = 10_000


def monitor(data: Data, model: ModelReference = "champion", **options: Any) -> Findings:
    """Report what a batch of new reviews says, and whether the model still fits it.

    The reviews need no ratings. The options are those of `fmixbert monitor`, and the result has
    the keys of its JSON as attributes.
    """
    with as_location(data) as location, with_locations(options) as located:
        return _monitor(location, str(model), monitor_settings(located))


@in_own_process
def _monitor(location: str, model: str, settings: Settings) -> Findings:
    from fmixbert.data.export import read_export

    with finding(model, settings.name, with_reference=True) as found:
        scorer, reference = found.scorer(None, settings.data.placeholders), found.reference()
        trained_on = training_keys(found.checkpoint)
    # A settings file that training also uses may name more reviews, which are not this batch's.
    own: dict[str, object] = {"classes": len(scorer.classes), "unrated": None, "views": []}
    reading, manifest = settings.data.model_copy(update=own), scorer.manifest
    export = read_export(location, reading, manifest.cleaning, manifest.text_columns)
    export.raise_problems()
    if export.usable.is_empty():
        raise InputError(f"{location} holds no review with any text. Check --text.")
    source = PurePosixPath(location).name
    with _tracked(found, source, settings.name) as run:
        batch = _scored(export.usable, scorer)
        findings = analyse(batch, reference, trained_on, export.slice_spellings)
        findings.model, findings.run_id = found.title, run.id
        findings.skipped = export.rows.height - batch.height
        folder = _write_files(findings, batch, source, settings)
        shares = {f"negative_share_{key}": value for key, value in findings.negative_share}
        run.log_metrics_at(0, shares | findings.model_dump(include={"rows", "rated", "flagged"}))
        run.client.set_tag(run.id, "drifted", str(findings.drift.detected).lower())
        run.client.log_dict(run.id, findings.model_dump(), "monitor.json")
        run.client.log_artifacts(run.id, str(folder))
    return findings


def _tracked(found: FoundModel, source: str, name: str) -> AbstractContextManager["Run"]:
    """Create the MLflow run. This comes before scoring, so that a refusal wastes no time."""
    from fmixbert.tracking.access import check_access
    from fmixbert.tracking.runs import resumed_run
    from fmixbert.tracking.store import connect, experiment_id

    check_access(name, in_pod=False, registers=False)
    client, tags = connect(), {"monitored_version": str(found.version or "unregistered")}
    run = client.create_run(experiment_id(client, name), tags=tags, run_name=f"monitor {source}")
    return resumed_run(run.info.run_id)


def _scored(rows: pl.DataFrame, scorer: "Scorer") -> pl.DataFrame:
    """Add `flagged` and `p_negative`."""
    from fmixbert.data.corpus import RAW_CELLS

    keep_freed_memory()
    flagged: list[bool] = []
    p_negative: list[float] = []
    with progress_bar("scoring", rows.height) as advance:
        for part in rows.select(RAW_CELLS).iter_slices(_SCORED_AT_ONCE):
            predictions = scorer.predict(part.to_series().to_list(), advance)
            flagged += [one == "negative" for one in predictions["sentiment"]]
            p_negative += predictions["p_negative"].tolist()
    return rows.with_columns(
        flagged=pl.Series(flagged, dtype=pl.Boolean),
        p_negative=pl.Series(p_negative, dtype=pl.Float64),
    )


def _write_files(findings: Findings, batch: pl.DataFrame, source: str, settings: Settings) -> Path:
    """Write the page and the list to a new run folder, and put their paths in `findings`."""
    from fmixbert.data.writers import write_table
    from fmixbert.monitoring.page import render_findings

    prefix = f"{time.strftime('%Y%m%d-%H%M%S')}-monitor-"
    folder = Path(tempfile.mkdtemp(prefix=prefix, dir=home_folder(RUNS)))
    findings.report, findings.to_label = str(folder / REPORT), str(folder / _TO_LABEL)
    (folder / REPORT).write_text(render_findings(findings, source, settings), encoding="utf-8")
    chosen = choose_to_label(batch)
    listed = chosen.select(
        "text",
        pl.lit(None, pl.String).alias("corrected"),
        # In a shifted row, an unreadable "rating" may be a name.
        pl.when(pl.col("label").is_not_null()).then("rating"),
        pl.col("p_negative").round(3),
        "file",
        "row",
    )
    if name := settings.data.id:
        listed = listed.with_columns(
            chosen["id"].alias("id" if name.casefold() in listed.columns else name)
        )
    write_table([listed], folder / _TO_LABEL)
    return folder
