"""The share of complaints in a batch, in its slices and in its months, and which slices rose."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl
from pydantic import BaseModel
from scipy.stats import hypergeom

from fmixbert.monitoring.counts import (
    NEGATIVE,
    OTHER,
    UNRATED,
    Counts,
    Share,
    count,
    negative_share,
)

_ALPHA = 0.05  # the chance of calling any slice worse when none is


class Group(BaseModel):
    """A slice or a month."""

    value: str
    column: str | None = None
    rows: int
    negative_share: Share
    before: float | None = None  # the share in training, or else in the earlier months
    latest: float | None = None  # the last month's share, if that is what is compared
    worse: bool = False

    @property
    def change_in_words(self) -> str:
        if self.latest is None:
            now = self.negative_share.estimate
            return f"{now:.0%} complaints, up from {self.before:.0%} in training"
        return f"{self.latest:.0%} complaints in the last month, up from {self.before:.0%}"


def size(table: pl.DataFrame) -> int:
    """Return how many reviews a table of counts stands for."""
    return int(table["rows"].sum())


def counts_of(rows: pl.DataFrame) -> Counts:
    """Add up the `rows` of a table that has `label`, `flagged` and `p_negative`."""
    label = pl.col("label")
    index = pl.when(label == "negative").then(NEGATIVE).when(label.is_not_null()).then(OTHER)
    labels = rows.select(index.otherwise(UNRATED)).to_series()
    return count(labels, rows["flagged"], rows["p_negative"], rows["rows"])


@dataclass(frozen=True)
class Estimator:
    """Estimates the share of complaints in a tally's tables, from one measure of the errors."""

    errors: Counts
    by_flag: bool = False

    def share(self, rows: pl.DataFrame) -> Share:
        """Estimate the share as if nothing were corrected, within what the labels leave possible.

        Reviews are chosen for correction by their scores, so those that remain are no fair sample.
        """
        uncorrected = rows.with_columns(label=pl.when(~pl.col("corrected")).then("label"))
        share = negative_share(counts_of(uncorrected), self.errors, self.by_flag)
        negative, other, _ = counts_of(rows).sum((1, 2))
        possible = negative / size(rows), (size(rows) - other) / size(rows)
        return Share(**{name: np.clip(value, *possible) for name, value in share})

    def periods(self, batch: pl.DataFrame) -> list[Group]:
        months = batch.drop_nulls("month").sort("month")
        return [
            Group(value=str(month), rows=size(rows), negative_share=self.share(rows))
            for (month,), rows in months.group_by("month", maintain_order=True)
        ]

    def slices(
        self,
        batch: pl.DataFrame,
        in_training: Mapping[str, tuple[int, int]],
        spellings: Mapping[str, str],
    ) -> list[Group]:
        """Compare each slice with its share in training, or its last month with earlier ones.

        `in_training` has each slice's negative and rated rows. The result lists worse slices first.
        """
        by_name = batch.sort("slice").partition_by("slice", as_dict=True)
        groups = []
        for (name,), rows in by_name.items():
            column, _, value = str(name).partition(": ")
            value, share = spellings.get(str(name), value), self.share(rows)
            group = Group(value=value, column=column, rows=size(rows), negative_share=share)
            now, earlier = rows.filter("is_latest"), rows.filter(~pl.col("is_latest"))
            p_value = 1.0
            if trained := in_training.get(str(name).lower()):
                negative, rated = trained
                group.before = negative / rated
                p_value = _p_value_of_rise(share.low, size(rows), group.before, rated)
            elif now.height and earlier.height:
                latest, before = self.share(now), self.share(earlier)
                group.before, group.latest = before.estimate, latest.estimate
                p_value = _p_value_of_rise(latest.low, size(now), before.high, size(earlier))
            group.worse = p_value < _ALPHA / len(by_name)
            groups.append(group)
        return sorted(groups, key=lambda one: (not one.worse, -one.negative_share.low, one.value))


def _p_value_of_rise(share: float, rows: int, before: float, rows_before: int) -> float:
    """Return the p-value of Fisher's exact test that the share has not risen."""
    now = round(share * rows)
    return float(hypergeom.sf(now - 1, rows + rows_before, now + round(before * rows_before), rows))
