"""Where a file keeps what: the columns that the user named, and those found by content."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import polars as pl

from fmixbert.core.errors import InputError
from fmixbert.data import names
from fmixbert.data.rating_columns import NO_RATING, find_rating
from fmixbert.data.sources import SourceFile
from fmixbert.data.tables import MAX_TEXT_CHARACTERS, OVERFLOWS, ROW, cells
from fmixbert.data.text_columns import as_options, find_text, unused_title
from fmixbert.settings.data import DataSettings

_SAMPLE_ROWS = 2000


@dataclass
class Layout:
    """The columns of one file. If they are unclear, `problem` says why."""

    text: list[str] = field(default_factory=list)
    rating: str | None = None
    is_label: bool = False  # whether the user, or the rating's name, says that it holds polarities
    views: list[str] = field(default_factory=list)
    slices: list[str] = field(default_factory=list)
    date: str | None = None
    id: str | None = None
    notes: list[str] = field(default_factory=list)
    problem: str | None = None

    @property
    def columns(self) -> set[str]:
        """Every column that is read."""
        single = filter(None, [self.rating, self.date, self.id])
        return {*self.text, *self.views, *self.slices, *single}


def find_layout(
    batch: pl.DataFrame,
    file: SourceFile,
    settings: DataSettings,
    is_rated: bool = True,
    trained_on: Sequence[str] = (),
) -> Layout:
    """Find a file's columns from its first batch. A model's `trained_on` columns come first."""
    sample = cells(batch.filter(~pl.col(OVERFLOWS)))
    sample = sample.gather_every(sample.height // _SAMPLE_ROWS + 1)

    def column(wanted: str) -> str:
        return _named_column(sample, wanted, file.has_header)

    layout = Layout()
    try:
        layout.views = [*map(column, settings.views)]
        layout.text = [*map(column, settings.text)] or _models_columns(sample, trained_on)
        if file.is_upload and not settings.text:
            _check_uploaded(sample, layout.text)
        if not layout.text:
            layout.text = find_text(sample.drop(layout.views))
            layout.notes += filter(None, [unused_title(sample, layout.text)])
        if not is_rated:
            return layout
        layout.slices = [*map(column, settings.slices)]
        layout.date = settings.date and column(settings.date)
        layout.id = settings.id and column(settings.id)
        if given := settings.rating or settings.label:
            layout.rating = None if given == NO_RATING else column(given)
        else:
            texts = pl.concat_str([as_text(sample, name) for name in layout.text], separator=" ")
            # `--slice stars` still leaves the stars to be found.
            taken = {name for name in layout.columns if not names.RATING.is_whole(name)}
            others = sample.drop(taken | {*layout.text})
            layout.rating = find_rating(others, pl.select(texts).to_series())
            if others.width and not layout.rating:
                layout.notes.append(
                    f"No ratings were found in {names.listed(others.columns)}. "
                    "If one holds them, name it with --rating."
                )
        is_found_label = not settings.rating and names.LABEL(layout.rating or "")
        layout.is_label = bool(settings.label) or is_found_label
    except InputError as error:
        if batch.height:  # A file without rows has a plainer problem, or none inside a folder.
            layout.problem = f"{file.name}: {error}"
    return layout


def as_text(batch: pl.DataFrame, name: str) -> pl.Series:
    """Return a column as strings, with empty ones for missing cells."""
    if batch[name].dtype.is_nested():
        raise InputError(f"The column {name!r} holds lists or records. Choose one of plain values.")
    return batch[name].cast(pl.String).fill_null("")


def text_cells(batch: pl.DataFrame, names: Sequence[str]) -> list[pl.Series]:
    """Return these columns as strings, and refuse a text that is past the limit."""
    columns = [as_text(batch, name) for name in names]
    for column in columns:
        if len(too_long := batch[ROW].filter(column.str.len_chars() > MAX_TEXT_CHARACTERS)):
            raise InputError(
                f"The text in row {too_long[0]} is past the limit of {MAX_TEXT_CHARACTERS:,} "
                "characters. Shorten or remove it."
            )
    return columns


def _named_column(sample: pl.DataFrame, wanted: str, has_header: bool) -> str:
    try:
        return names.named_column(sample.columns, wanted)
    except InputError:
        # A spreadsheet shows the first row where a header would be, so people name its cells.
        first_row = () if has_header or sample.is_empty() else sample.row(0)
        if first_row.count(wanted) != 1:
            raise
        return sample.columns[first_row.index(wanted)]


def _check_uploaded(sample: pl.DataFrame, trained_on: Sequence[str]) -> None:
    """Refuse a copy that lacks a model's column, as it was made without knowing the model."""
    for name in trained_on:
        if sample[name].null_count() == sample.height:
            raise InputError(
                f"The model reads the column {name!r}, which was not uploaded. "
                f"Give {as_options(trained_on, '--text')}."
            )


def _models_columns(sample: pl.DataFrame, trained_on: Sequence[str]) -> list[str]:
    """Return the only column, or those that the model trained on if the file has them all."""
    if sample.width == 1:
        return sample.columns
    # A number says nothing about another file's columns.
    if not any(name.startswith(names.numbered("")) or name.isdecimal() for name in trained_on):
        with suppress(InputError):
            return [names.named_column(sample.columns, name) for name in trained_on]
    return []
