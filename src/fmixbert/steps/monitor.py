"""The monitor pipeline's steps: read-batch, score-batch and report-batch.

The reviews go from step to step through the bucket, as a task would download all of an artifact.
"""

import io
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

import polars as pl

from fmixbert.core.home import in_pod
from fmixbert.core.process import keep_freed_memory
from fmixbert.core.progress import progress_bar, result
from fmixbert.core.records import Record
from fmixbert.data import s3
from fmixbert.lookup import finding
from fmixbert.monitoring.batch import Batch, predictions_of, reading, score, tally_of
from fmixbert.monitoring.findings import ClusterFindings
from fmixbert.monitoring.results import log_findings, tracked, write_findings
from fmixbert.monitoring.tally import Tally
from fmixbert.settings import Settings
from fmixbert.steps.decorator import step
from fmixbert.tracking.access import check_access


class ScoringPlan(Record):
    batch: Batch
    model: str  # a version's number or a folder, and never an alias, which could move
    bucket: str
    part_rows: list[int] = []

    @property
    def parts(self) -> str:
        """The bucket expires uploads/, and so the parts that a failed run leaves there."""
        return f"{self.bucket}/uploads/{self.batch.id}"

    @property
    def results(self) -> str:
        return f"{self.bucket}/monitoring/{self.batch.id}"

    @property
    def predictions(self) -> str:
        return f"{self.results}/predictions"


@step
def read_batch(settings: Settings, data: str, model: str, bucket: str, plan: Path) -> str:
    check_access(settings.name, in_pod=in_pod(), registers=False)
    with finding(model, settings.name, with_reference=True) as found:
        monitored = found.monitored(settings.data.placeholders)
    with reading(data, settings.data, monitored) as (batch, parts):
        planned = ScoringPlan(batch=batch, model=str(batch.version or model), bucket=bucket)
        with progress_bar("cutting into parts", batch.rows) as advance:
            for number, part in enumerate(parts):
                _put(part, _address(planned.parts, number))
                planned.part_rows.append(part.height)
                advance(part.height)
    planned.save(plan)
    return f"{batch.rows:,} reviews for {batch.model}"


@step
def score_batch(settings: Settings, plan: Path, tally: Path, shard: int, shards: int) -> str:
    planned, total = ScoringPlan.load(plan), Tally.empty()
    numbers = range(shard, len(planned.part_rows), shards)
    rows = sum(planned.part_rows[number] for number in numbers)
    if numbers:
        with finding(planned.model, settings.name) as found:
            scorer = found.scorer(None, settings.data.placeholders)
        keep_freed_memory()
        with progress_bar("scoring", rows) as advance:
            for number in numbers:
                part = _get(_address(planned.parts, number))
                address = _address(planned.predictions, number)
                if s3.list_objects(address):  # from an attempt whose pod was lost
                    scores = _get(address)
                    advance(part.height)
                else:
                    scores = score(part, scorer, advance)
                    _put(predictions_of(part, scores, planned.batch, settings.data), address)
                total += tally_of(part, scores)
    total.save(tally)
    return f"{rows:,} reviews"


@step
def report_batch(
    settings: Settings,
    plan: Path,
    tallies: list[Path],
    report: Path,
    describe_report: Callable[[dict[str, str]], None],
) -> str:
    planned = ScoringPlan.load(plan)
    tally = sum(map(Tally.load, tallies), Tally.empty())
    with (
        tracked(planned.batch, settings.name) as run,
        tempfile.TemporaryDirectory(prefix="fmixbert-") as scratch,
    ):
        local = write_findings(planned.batch, tally, settings, Path(scratch))
        report.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(local.report, report)
        findings = ClusterFindings(**dict(local), predictions=f"{planned.predictions}/")
        findings.report = _uploaded(Path(local.report), planned.results)
        findings.to_label = _uploaded(Path(local.to_label), planned.results)
        log_findings(run, findings, Path(scratch))
    s3.delete(planned.parts)
    describe_report(run.links().model_dump())
    result(findings.without_reviews())
    return findings.count_in_words


def _address(folder: str, number: int) -> str:
    return f"{folder}/part-{number:06}.parquet"


def _get(address: str) -> pl.DataFrame:
    return pl.read_parquet(s3.get(address))


def _put(table: pl.DataFrame, address: str) -> None:
    table.write_parquet(content := io.BytesIO())
    s3.put(address, content.getvalue())


def _uploaded(file: Path, folder: str) -> str:
    s3.upload(file, address := f"{folder}/{file.name}")
    return address
