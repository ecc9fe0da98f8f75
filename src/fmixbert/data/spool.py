"""An export read onto disk, so that it can be gone through again in bounded memory."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from fmixbert.core.errors import InputError
from fmixbert.core.progress import progress_bar
from fmixbert.core.text import Cleaning
from fmixbert.data.corrections import apply_corrections, match_corrections, read_corrections
from fmixbert.data.export import Reader, describe_unreadable
from fmixbert.data.layout import Layout
from fmixbert.data.ratings import MAX_UNREADABLE_SHARE, UNREADABLE, class_of
from fmixbert.settings.data import DataSettings


@dataclass(frozen=True)
class Spool:
    """The rows of `Export.usable`, as batches that can be iterated any number of times."""

    files: list[Path]
    corrections: pl.DataFrame
    classes: int
    rows: int
    skipped: int
    slice_spellings: dict[str, str]

    def __iter__(self) -> Iterator[pl.DataFrame]:
        label = class_of(pl.col("stars"), self.classes)
        for batch in map(_load, self.files):
            yield apply_corrections(batch, self.corrections).with_columns(label=label)


def spool_export(
    location: str,
    settings: DataSettings,
    cleaning: Cleaning,
    trained_on: Sequence[str],
    folder: Path,
) -> Spool:
    """Read an export into `folder` as a model reads it, and refuse one that is not understood."""
    reader, sources = Reader(settings, cleaning, trained_on), {}
    rows = skipped = 0
    with progress_bar("reading", 0) as advance:
        for number, (source, batch) in enumerate(reader.scan(location)):
            sources[file := folder / f"{number}.parquet"] = source
            batch.write_parquet(file, compression="lz4")
            advance(batch.height)
    if reader.problems:
        raise InputError("\n".join(reader.problems))
    for file, source in sources.items():
        batch = reader.complete(source, _load(file))
        usable = batch.filter(pl.col("dropped").is_null())
        usable.write_parquet(file, compression="lz4")
        rows, skipped = rows + usable.height, skipped + batch.height - usable.height
    reader.dates.check()
    corrections = read_corrections(settings, reader.cleaning)
    matched, _ = match_corrections(corrections, map(_load, sources))
    spool = Spool([*sources], matched, settings.classes, rows, skipped, reader.slice_spellings)
    _check_ratings(spool, reader.layout)
    return spool


def _check_ratings(spool: Spool, layout: Layout) -> None:
    rated, unreadable = 0, Counter[str]()
    for batch in spool:
        rated += batch["stars"].count()
        unreadable.update(batch.filter(stars=UNREADABLE)["rating"])
    if unreadable.total() > MAX_UNREADABLE_SHARE * rated:
        raise InputError(describe_unreadable(unreadable, layout))


def _load(file: Path) -> pl.DataFrame:
    return pl.read_parquet(file, glob=False)
