"""Cutting a batch into parts that can be scored and counted apart.

Some counts take a repeated text once. So each row is first marked with what only the whole batch
shows, and after that no part needs to know of another.
"""

import json
import math
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing

import polars as pl

from fmixbert.monitoring.reference import FREQUENT

MONTH = pl.col("date").dt.strftime("%Y-%m")

_KEY = pl.col("key").reinterpret(signed=True)  # SQLite's integers are signed.
_UNRATED_RANK = 2**62  # Added to a position, it puts an unrated row after all rated ones.
_RANK = pl.col("position") + pl.when(pl.col("label").is_null()).then(_UNRATED_RANK).otherwise(0)
# Every row counts for a least size, which bounds the number of rows as well.
_BYTES = pl.col("text").str.len_bytes().cast(pl.Int64).clip(500)
_PARTS = 256  # to aim for, so that many shards get nearly equal shares
# In bytes. A small part takes about as long to score as a pod takes to start.
_SMALL_PART, _LARGE_PART = 1_000_000, 5_000_000


def cut_into_parts(
    batches: Iterable[pl.DataFrame], trained_on: pl.Series | None
) -> Iterator[pl.DataFrame]:
    """Yield the marked rows in order, in parts of equal size. `batches` is iterated several times.

    A score's last digits depend on the texts that are scored beside it. So the cuts depend on the
    reviews alone, and neither on their files nor on the number of shards.
    """
    total = sum(batch.select(_BYTES.sum()).item() for batch in batches)
    parts = math.ceil(total / min(max(total / _PARTS, _SMALL_PART), _LARGE_PART))
    before, current = 0, 0
    pieces: list[pl.DataFrame] = []
    for batch in marked(batches, trained_on):
        numbered = batch.with_columns(part=(before + _BYTES.cum_sum() - 1) * parts // total)
        before += batch.select(_BYTES.sum()).item()
        for piece in numbered.partition_by("part"):
            if piece["part"][0] != current:
                yield pl.concat(pieces).drop("part")
                current, pieces = piece["part"][0], []
            pieces.append(piece)
    if pieces:
        yield pl.concat(pieces).drop("part")


def marked(batches: Iterable[pl.DataFrame], trained_on: pl.Series | None) -> Iterator[pl.DataFrame]:
    """Yield each batch of usable rows with these columns added. `batches` is iterated twice.

    position      the row's number among all of them
    is_first      whether it stands for its text: the first rated row, or else the first
    is_frequent   whether its text is in `FREQUENT` rows or more
    has_a_rating  whether any row with its text is rated
    is_new        whether its text is not among the keys `trained_on`
    is_latest     whether it is of the last month; null without a date
    """
    is_seen = pl.lit(False) if trained_on is None else pl.col("key").is_in(trained_on.implode())
    last_month = ""
    # A database without a name lies in a temporary file, as the keys may not fit in memory.
    with closing(sqlite3.connect("")) as index:
        index.execute("CREATE TABLE texts (key INTEGER PRIMARY KEY, copies, first)")
        for batch in _positioned(batches):
            _count_texts(index, batch)
            last_month = max(last_month, batch.select(MONTH.max()).item() or "")
        for batch in _positioned(batches):
            texts = _look_up_texts(index, batch)
            yield batch.with_columns(
                is_first=_RANK.eq(texts["first"]),
                is_frequent=texts["copies"] >= FREQUENT,
                has_a_rating=texts["first"] < _UNRATED_RANK,
                is_new=~is_seen,
                is_latest=MONTH.eq(pl.lit(last_month)),
            )


def _positioned(batches: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    before = 0
    for batch in batches:
        yield batch.with_columns(position=pl.int_range(before, before + batch.height))
        before += batch.height


def _count_texts(index: sqlite3.Connection, batch: pl.DataFrame) -> None:
    texts = batch.group_by(_KEY).agg(pl.len(), _RANK.min()).sort("key")
    index.executemany(
        "INSERT INTO texts VALUES (?, ?, ?) ON CONFLICT (key) DO UPDATE "
        "SET copies = copies + excluded.copies, first = min(first, excluded.first)",
        texts.iter_rows(),
    )


def _look_up_texts(index: sqlite3.Connection, batch: pl.DataFrame) -> pl.DataFrame:
    """Return `copies` and `first` for each row."""
    keys = batch.select(_KEY)
    query = "SELECT * FROM texts WHERE key IN (SELECT value FROM json_each(?))"
    found = index.execute(query, [json.dumps(keys["key"].to_list())]).fetchall()
    texts = pl.DataFrame(found, dict.fromkeys(["key", "copies", "first"], pl.Int64), orient="row")
    return keys.join(texts, on="key", how="left", maintain_order="left")
