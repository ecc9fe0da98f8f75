"""What is read and counted in pieces equals what is read and counted at once."""

from datetime import date
from itertools import pairwise
from unittest.mock import patch

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from fmixbert.core.errors import InputError
from fmixbert.core.text import CLEANING_VERSION, Cleaning
from fmixbert.data.export import read_export
from fmixbert.data.spool import spool_export
from fmixbert.monitoring import tally
from fmixbert.monitoring.findings import analyse
from fmixbert.monitoring.parts import cut_into_parts, marked
from fmixbert.monitoring.reference import Reference
from fmixbert.monitoring.tally import Tally
from fmixbert.settings.data import DataSettings

CLEANING = Cleaning(CLEANING_VERSION)
SCHEMA = {
    "key": pl.UInt64,
    "label": pl.String,
    "p_negative": pl.Float64,
    "date": pl.Date,
    "slices": pl.List(pl.String),
}
# Few values, so that texts repeat and scores tie.
REVIEW = st.tuples(
    st.sampled_from([*range(8), 2**64 - 1]),
    st.sampled_from(["negative", "positive", None]),
    st.sampled_from([0.0, 0.4, 0.5, 0.503, 1.0]),
    st.sampled_from([date(2024, 1, 5), date(2024, 2, 5), None]),
    st.lists(st.sampled_from(["shop: a", "shop: b"]), unique=True),
)


def scored(reviews):
    return pl.DataFrame(reviews, SCHEMA, orient="row").with_columns(
        **dict.fromkeys(["file", "id", "rating", "stars"]),
        row=pl.int_range(pl.len()),
        text=pl.format("review {}", "key"),
        flagged=pl.col("p_negative") >= 0.4,
        corrected=(pl.col("key") == 7) & pl.col("label").is_not_null(),
        is_polarity=False,
    )


def unrated(texts):
    rows = scored([(at, None, 1.0, None, []) for at in range(len(texts))])
    return rows.with_columns(text=pl.Series(texts))


@settings(max_examples=25)
@given(reviews=st.lists(REVIEW, min_size=10, max_size=40), data=st.data())
def test_a_tally_does_not_depend_on_the_cut_or_on_the_order_of_adding(reviews, data):
    rows, trained_on = scored(reviews), pl.Series([0, 1], dtype=pl.UInt64)
    cuts = data.draw(st.lists(st.integers(0, len(reviews)), min_size=1, max_size=3))
    batches = [rows[start:end] for start, end in pairwise([0, *sorted(cuts), len(reviews)])]
    limits = "TO_LABEL", "THEME_SAMPLE", "LANGUAGE_SAMPLE", "VOCABULARY_SAMPLE", "_LISTED"
    with patch.multiple(tally, **dict.fromkeys(limits, 3)):
        whole = Tally.of(*marked([rows], trained_on))
        parts = [Tally.of(part) for part in marked(batches, trained_on)]
        order = data.draw(st.permutations(range(len(parts))))
        merged = sum((parts[at] for at in order), Tally.empty())
    for name, table in vars(whole).items():
        is_ordered = "rows" not in table.columns
        assert_frame_equal(getattr(merged, name), table, check_row_order=is_ordered)
        assert table.height <= 3 or not is_ordered


def test_a_repeated_text_is_represented_by_its_first_rated_row_in_any_batch():
    labels = [None, None, "negative", "positive", None]
    rows = scored(
        [*((1, label, 0.5, None, []) for label in labels), *[(2, None, 0.5, None, [])] * 4]
    )
    marks = pl.concat(marked([rows[:2], rows[2:6], rows[6:]], None))
    assert marks.filter("is_first")["position"].to_list() == [2, 5]
    assert marks["is_frequent"].to_list() == [True] * 5 + [False] * 4
    assert marks["has_a_rating"].to_list() == [True] * 5 + [False] * 4


def test_parts_are_equal_in_size_whatever_the_batches():
    rows = unrated(["short"] * 4000 + ["long " * 1000] * 300)
    for batches in ([rows], [rows[:1], rows[:0], rows[1:1750], rows[1750:]]):
        assert [part.height for part in cut_into_parts(batches, None)] == [1750, 1750, 625, 175]


def test_a_theme_in_the_sample_is_scaled_to_the_batch(monkeypatch):
    monkeypatch.setattr(tally, "THEME_SAMPLE", 40)
    faults = ["arrived late", "zip broke"] * 200
    rows = unrated([f"the parcel {at} {fault}" for at, fault in enumerate(faults)])
    monkeypatch.setattr("fmixbert.monitoring.themes._MAX_SHARE", 0.7)
    themes = analyse(Tally.of(*marked([rows], None)), Reference(), False, {}).themes
    assert [theme.rows for theme in themes] == pytest.approx([200, 200], abs=20)


def test_the_spool_has_the_rows_that_training_would_read(write, tmp_path, monkeypatch):
    monkeypatch.setattr("fmixbert.data.tables.BATCH_ROWS", 2)
    header = "review,stars,shop,day\n"
    garbled = "The caf? was closed when we arrived there"
    # Only the second file shows that the day comes first, and only the last row that 1 is good.
    write(f"{header}good,1,North,03/04/2024\n,1,,\nfine,,north,\nbad,0,,\n", "export/a.csv")
    write(f"{header}{garbled.replace('?', 'é')},5,NORTH,13/04/2024\nfine,4,,\n", "export/b.csv")
    corrections = write(f"text,corrected\n{garbled},1\nfine,2\n", "corrections.csv")
    reading = DataSettings(
        text=["review"], rating="stars", slices=["shop"], date="day", corrections=corrections
    )
    spool = spool_export(str(tmp_path / "export"), reading, CLEANING, [], tmp_path)
    rows = pl.concat(spool)
    assert_frame_equal(rows, read_export(str(tmp_path / "export"), reading, CLEANING).usable)
    assert rows["label"].to_list() == ["positive", *["negative"] * 4]
    assert (rows["date"][0], spool.skipped) == (date(2024, 4, 3), 1)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ("meh,2024-01-05", "1 values of 'stars' are neither"),
        ("5,last week", "1 values of 'day' are not dates"),
        ("9,2024-01-05", "looks like scores out of 10"),
    ],
)
def test_the_spool_refuses_what_training_would(write, tmp_path, cells, message):
    file = write(f"review,stars,day\ngood,5,2024-01-05\nbad,{cells}\n")
    with pytest.raises(InputError, match=message):
        spool_export(file, DataSettings(rating="stars", date="day"), CLEANING, ["review"], tmp_path)
