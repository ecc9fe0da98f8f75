"""Reading and scoring a batch of new reviews, in the same way on one machine and in pods."""

import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

import polars as pl

from fmixbert.core.errors import InputError
from fmixbert.core.records import Record
from fmixbert.data.corpus import RAW_CELLS
from fmixbert.data.spool import spool_export
from fmixbert.monitoring.parts import cut_into_parts
from fmixbert.monitoring.reference import Reference
from fmixbert.monitoring.tally import IS_RATED, Tally
from fmixbert.settings.data import DataSettings

if TYPE_CHECKING:
    from fmixbert.model.scorer import Scorer

# In a shifted row, an unreadable "rating" may be a name.
READABLE_RATING = pl.when(IS_RATED).then("rating")


@dataclass(frozen=True)
class MonitoredModel:
    title: str
    version: int | None  # None for a model folder
    scorer: "Scorer"
    reference: Reference
    trained_on: pl.Series | None  # the keys of its training texts, if it kept them


class Batch(Record):
    """What a report needs to know of a batch and its model, beside their tally."""

    id: str
    source: str
    rows: int
    skipped: int
    slice_spellings: dict[str, str]
    model: str
    version: int | None
    reference: Reference
    knows_its_texts: bool


@contextmanager
def reading(
    location: str, settings: DataSettings, model: MonitoredModel
) -> Iterator[tuple[Batch, Iterator[pl.DataFrame]]]:
    """Read and check all the reviews. Yield their description, and their parts for this block."""
    settings = settings.model_copy(update={"classes": len(model.scorer.classes)})
    cleaning, columns = model.scorer.manifest.cleaning, model.scorer.manifest.text_columns
    with tempfile.TemporaryDirectory(prefix="fmixbert-") as scratch:
        spool = spool_export(location, settings, cleaning, columns, Path(scratch))
        if not spool.rows:
            raise InputError(f"{location} holds no review with any text. Check --text.")
        batch = Batch(
            id=f"{time.strftime('%Y%m%d-%H%M%S')}-monitor-{uuid.uuid4().hex[:8]}",
            source=PurePosixPath(location).name,
            rows=spool.rows,
            skipped=spool.skipped,
            slice_spellings=spool.slice_spellings,
            model=model.title,
            version=model.version,
            reference=model.reference,
            knows_its_texts=model.trained_on is not None,
        )
        yield batch, cut_into_parts(spool, model.trained_on)


def score(part: pl.DataFrame, scorer: "Scorer", advance: Callable[[int], None]) -> pl.DataFrame:
    """Return `sentiment` and `p_<class>` for each row."""
    return pl.DataFrame(scorer.predict(part.select(RAW_CELLS).to_series().to_list(), advance))


def tally_of(part: pl.DataFrame, scores: pl.DataFrame) -> Tally:
    flagged = scores["sentiment"] == "negative"
    return Tally.of(part.with_columns(scores["p_negative"], flagged=flagged))


def predictions_of(
    part: pl.DataFrame, scores: pl.DataFrame, batch: Batch, settings: DataSettings
) -> pl.DataFrame:
    """Return each row's place, text, rating and scores, and the columns that the user named."""
    table = part.select("file", "row", "text", READABLE_RATING).hstack(scores)
    named = {settings.id: pl.col("id"), settings.date: pl.col("date")}
    for name in settings.slices:
        own = pl.col("slices").list.filter(pl.element().str.starts_with(f"{name}: ")).list.first()
        spelled = own.replace_strict(batch.slice_spellings, default=None, return_dtype=pl.String)
        named.setdefault(name, spelled)
    for name in filter(None, named):
        free = name
        # Many readers of Parquet ignore letter case.
        while free.casefold() in map(str.casefold, table.columns):
            free += "_input"
        table = table.hstack(part.select(named[name].alias(free)))
    return table
