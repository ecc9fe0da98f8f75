"""Reading the days in a date column, however the export writes them."""

from dataclasses import dataclass

import polars as pl

from fmixbert.core.errors import InputError

_MAX_UNREADABLE = 0.05
_YEAR_FIRST = r"(\d{4})[-/.年](\d{1,2})[-/.月](\d{1,2})"
_YEAR_LAST = r"\b(\d{1,2})([-/.])(\d{1,2})[-/.](\d{4}|\d{2})\b"
_DAY_NUMBER = r"^([3-5]\d{4})(?:[.,]\d+)?$"
_UNIX_TIME = r"^(\d{10})(?:\d{3})?(?:\.\d+)?$"  # in seconds or milliseconds
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec"


@dataclass
class DateColumn:
    """A column of dates, taken in batches: `observe` all, then read their `days`, then `check`.

    Only the whole column tells whether 03/04/2024 is in March or in April.
    """

    name: str
    _day_first: bool = False
    _month_first: bool = False
    _order_matters: bool = False
    _written: int = 0
    _unreadable: int = 0
    _example: str = ""

    def observe(self, cells: pl.Series) -> None:
        """Note what these cells show of the order of day and month."""
        first, mark, second, _ = _year_last_parts()
        written = cells.unique().to_frame("cell").filter(~pl.col("cell").str.contains(_YEAR_FIRST))
        day_first, month_first, matters = written.select(
            day_first=((first.cast(pl.Int8) > 12) | (mark == ".")).any(),
            month_first=(second.cast(pl.Int8) > 12).any(),
            matters=(first != second).any(),
        ).row(0)
        self._day_first |= day_first
        self._month_first |= month_first
        self._order_matters |= matters

    def days(self, cells: pl.Series) -> pl.Series:
        """Return the day that each cell stands for; null if it is empty or unreadable."""
        cell = pl.col("cell").str.to_lowercase()
        day = pl.coalesce(
            _day(*(cell.str.extract(_YEAR_FIRST, part) for part in (1, 2, 3))),
            self._year_last(),
            _with_month_name(cell),
            cell.str.extract(r"^(\d{8})$").str.to_date("%Y%m%d", strict=False),
            # A spreadsheet's day number, from 1982 to 2064.
            pl.date(1899, 12, 30) + pl.duration(days=cell.str.extract(_DAY_NUMBER).cast(pl.Int64)),
            pl.from_epoch(cell.str.extract(_UNIX_TIME).cast(pl.Int64)).dt.date(),
        )
        distinct = cells.unique().to_frame("cell").with_columns(day=day)
        days = cells.replace_strict(distinct["cell"], distinct["day"], return_dtype=pl.Date)
        unreadable = cells.filter((cells != "") & days.is_null())
        self._written += int((cells != "").sum())
        self._unreadable += len(unreadable)
        self._example = self._example or next(iter(unreadable), "")
        return days

    def check(self) -> None:
        """Refuse the column if too many of its cells were not dates."""
        if self._unreadable > _MAX_UNREADABLE * self._written:
            raise InputError(
                f"{self._unreadable:,} values of {self.name!r} are not dates, such as "
                f"{self._example[:30]!r}. Name another column with --date, or write them as "
                "2024-12-31."
            )

    def _year_last(self) -> pl.Expr:
        if self._order_matters and self._day_first == self._month_first:
            raise InputError(
                f"The dates in {self.name!r} do not show whether the day or the month comes "
                "first. Write them as 2024-12-31."
            )
        first, _, second, year = _year_last_parts()
        year = year.str.replace(r"^(\d\d)$", "20${1}")
        return _day(year, second, first) if self._day_first else _day(year, first, second)


def _day(year: pl.Expr, month: pl.Expr, day: pl.Expr) -> pl.Expr:
    return pl.concat_str(year, month, day, separator="-").str.to_date("%Y-%m-%d", strict=False)


def _year_last_parts() -> list[pl.Expr]:
    """Return the first number, the mark, the second number and the year of 03/04/2024."""
    return [pl.col("cell").str.extract(_YEAR_LAST, at) for at in (1, 2, 3, 4)]


def _with_month_name(cell: pl.Expr) -> pl.Expr:
    """Read dates such as "Reviewed in India on 5 March 2024" or "Mar 5th, 2024"."""
    names = _MONTHS.split()
    name, day, year = rf"({'|'.join(names)})[a-z]*\.?", r"(\d{1,2})(?:[a-z]{2}|\.)?", r"(\d{4})"
    orders = {rf"\b{day}[ -]{name},?[ -]{year}": (3, 2, 1), rf"\b{name} {day},? {year}": (3, 1, 2)}
    numbers = {one: str(number) for number, one in enumerate(names, start=1)}
    return pl.coalesce(
        _day(*(cell.str.extract(pattern, at).replace(numbers) for at in parts))
        for pattern, parts in orders.items()
    )
