"""All that `monitor` keeps of scored reviews: counts, samples and short lists, of bounded size.

Tallies add. Each table either sums rows or keeps the first few in a total order, so the sum is the
same however the reviews were cut into parts, and in whatever order those are added.
"""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Self

import polars as pl

from fmixbert.monitoring.counts import SCORES, bin_of
from fmixbert.monitoring.parts import MONTH
from fmixbert.monitoring.vocabulary import CHARACTERS_READ, LANGUAGE_SAMPLE, VOCABULARY_SAMPLE

TO_LABEL = 100
THEME_SAMPLE = 20_000
_LISTED = 8

IS_RATED = pl.col("label").is_not_null()
IS_COMPLAINT = pl.coalesce(pl.col("label") == "negative", "flagged")
IS_HIDDEN = pl.all_horizontal(
    pl.col("label") == "positive", ~pl.col("corrected"), "flagged", pl.col("p_negative") >= 0.5
)

_MARKS = "is_first", "is_frequent", "has_a_rating", "is_new", "is_latest"
_SCORED = pl.Schema(
    {
        **dict.fromkeys(["file", "id", "text", "rating", "label"], pl.String()),
        **dict.fromkeys(["row", "position"], pl.Int64()),
        **dict.fromkeys(["stars", "p_negative"], pl.Float64()),
        **dict.fromkeys(["is_polarity", "corrected", "flagged", *_MARKS], pl.Boolean()),
        "key": pl.UInt64(),
        "slices": pl.List(pl.String),
        "date": pl.Date(),
    }
)
# Fibonacci hashing, which wraps around, puts the positions in an order that is as good as random.
_LOT = pl.col("position").cast(pl.UInt64) * pl.lit(0x9E3779B97F4A7C15, pl.UInt64)


@dataclass(frozen=True)
class Tally:
    # The number of `rows` with each label, flag and binned score:
    counts: pl.DataFrame  # by month, and by the marks that the drift checks need
    slices: pl.DataFrame  # by slice, and by whether they are of the last month
    # Samples of `text`:
    any_texts: pl.DataFrame
    new_texts: pl.DataFrame  # distinct, and new to the model
    complaints: pl.DataFrame
    others: pl.DataFrame
    # Whole rows:
    surest: pl.DataFrame
    hidden: pl.DataFrame
    to_label: pl.DataFrame

    @classmethod
    def of(cls, scored: pl.DataFrame) -> Self:
        """Tally marked rows, to which `flagged` and `p_negative` have been added."""
        rows = scored.select(_SCORED.names()).cast(_SCORED)
        binned = rows.with_columns(
            p_negative=SCORES[bin_of(rows["p_negative"])], rows=pl.lit(1, pl.Int64)
        )
        counted = "label", "corrected", "flagged", "p_negative", "rows"
        sliced = binned.explode("slices", empty_as_null=False)
        text = pl.col("text").str.slice(0, CHARACTERS_READ)
        return cls(
            counts=binned.select(*counted, "is_new", "is_first", "is_frequent", month=MONTH),
            slices=sliced.select(*counted, "is_latest", slice="slices"),
            any_texts=rows.select(text, lot=_LOT),
            new_texts=rows.filter("is_new", "is_first").select(text, lot="key"),
            complaints=rows.filter(IS_COMPLAINT).select(text, lot=_LOT),
            others=rows.filter(~IS_COMPLAINT).select(text, lot=_LOT),
            surest=rows.filter(IS_COMPLAINT, "flagged"),
            hidden=rows.filter(IS_HIDDEN),
            to_label=rows,
        )._reduced()

    @classmethod
    def empty(cls) -> Self:
        return cls.of(_SCORED.to_frame())

    def __add__(self, other: Self) -> Self:
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return type(self)(*map(pl.concat, pairs))._reduced()

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for name, table in vars(self).items():
            table.write_parquet(folder / f"{name}.parquet")

    @classmethod
    def load(cls, folder: Path) -> Self:
        files = (folder / f"{table.name}.parquet" for table in fields(cls))
        return cls(*(pl.read_parquet(file, glob=False) for file in files))

    def _reduced(self) -> Self:
        return type(self)(
            counts=_summed(self.counts),
            slices=_summed(self.slices),
            any_texts=_drawn(self.any_texts, LANGUAGE_SAMPLE),
            new_texts=_drawn(self.new_texts, VOCABULARY_SAMPLE),
            complaints=_drawn(self.complaints, THEME_SAMPLE),
            others=_drawn(self.others, THEME_SAMPLE),
            surest=_first_texts(self.surest, _LISTED, -pl.col("p_negative")),
            hidden=_first_texts(self.hidden, _LISTED, -pl.col("p_negative")),
            to_label=choose_to_label(self.to_label),
        )


def choose_to_label(rows: pl.DataFrame) -> pl.DataFrame:
    """Choose the unrated reviews that the model is least sure of, then the least credible ratings.

    A text is listed once, and never after it has been corrected.
    """
    p_negative = pl.col("p_negative")
    is_negative = pl.coalesce(pl.col("label") == "negative", p_negative >= 0.5)
    doubt = pl.when(is_negative).then(1 - p_negative).otherwise(p_negative)
    open_to_doubt = rows.filter(~pl.col("corrected"), IS_RATED | ~pl.col("has_a_rating"))
    return _first_texts(open_to_doubt, TO_LABEL, IS_RATED, -doubt)


def _summed(counts: pl.DataFrame) -> pl.DataFrame:
    return counts.group_by(pl.exclude("rows")).sum().select(counts.columns)


def _drawn(texts: pl.DataFrame, how_many: int) -> pl.DataFrame:
    return _copied(texts.sort("lot").head(how_many))


def _first_texts(rows: pl.DataFrame, how_many: int, *order: pl.Expr) -> pl.DataFrame:
    ranked = rows.sort(*order, "position")
    return _copied(ranked.unique("key", keep="first", maintain_order=True).head(how_many))


def _copied(rows: pl.DataFrame) -> pl.DataFrame:
    """Copy the rows' strings. Each is a view that would keep all of its part's texts in memory."""
    return pl.DataFrame(rows.to_arrow(compat_level=pl.CompatLevel.oldest()))
