from datetime import date

import polars as pl
import pytest
from tests.builders import CLASSES

from fmixbert.core.errors import InputError
from fmixbert.data.corpus import distinct_reviews
from fmixbert.data.dates import DateColumn
from fmixbert.data.export import read_export
from fmixbert.settings.data import DataSettings


def read_one_by_one(cells):
    """Each cell is a batch, so that what one shows must reach the others."""
    column, batches = DateColumn("when"), [pl.Series([cell]) for cell in cells]
    for batch in batches:
        column.observe(batch)
    days = [column.days(batch).item() for batch in batches]
    column.check()
    return days


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-03-05"],
        ["2024-03-05T23:10:00.000Z"],
        ["2024/3/5 9:00"],
        ["2024-03-05 10.30.00"],
        ["2024年3月5日"],
        ["5.3.2024"],
        ["05/03/24", "25/03/24"],
        ["3/5/2024", "3/25/2024"],
        ["Reviewed in India on 5 March 2024"],
        ["Mar 5th, 2024"],
        ["05-MAR-2024"],
        ["20240305"],
        ["45356.5"],
        ["1709640000"],
        ["1709640000000"],
    ],
)
def test_dates_as_exports_write_them(cells):
    first, *_, empty = read_one_by_one([*cells, ""])
    assert first == date(2024, 3, 5)
    assert empty is None


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["03/05/2024"], "day or the month"),
        (["13/05/2024", "05/13/2024"], "day or the month"),
        (["2024-03-05", "last week"], "1 values of 'when' are not dates, such as 'last week'"),
    ],
)
def test_dates_that_cannot_be_read_are_refused(cells, message):
    with pytest.raises(InputError, match=message):
        read_one_by_one(cells)


def test_a_text_is_in_the_slices_of_all_its_rows_and_as_old_as_its_first(write):
    location = write(
        "review,stars,Shop,when\ngood,5,North ,2024-05-01\nGood!,5,south,2024-01-01\n"
        "good,4,NORTH,\nbad,1,,\nshifted,1,PRIVATE,2024-01-01,extra\n"
    )
    export = read_export(location, DataSettings(slices=["shop"], date="When"))
    assert export.slice_spellings == {"shop: north": "North", "shop: south": "south"}
    reviews = distinct_reviews(export.usable, CLASSES).sort("label")
    assert reviews.select("slices", "date").rows() == [
        ([], None),
        (["shop: north", "shop: south"], date(2024, 1, 1)),
    ]


def test_a_column_of_ids_is_refused_as_a_slice(write):
    location = write("review,stars,id\n" + "".join(f"good,5,{n}\n" for n in range(201)))
    with pytest.raises(InputError, match="201 values"):
        read_export(location, DataSettings(slices=["id"]))
