"""Reading an export into one row for each source row, with only the columns that are needed."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain

import polars as pl

from fmixbert.core.errors import InputError
from fmixbert.core.text import CLEANING_VERSION, Cleaning, text_key
from fmixbert.data import boilerplate
from fmixbert.data.corpus import NO_CORRECTIONS, RAW_CELLS
from fmixbert.data.corrections import apply_corrections, match_corrections, read_corrections
from fmixbert.data.dates import DateColumn
from fmixbert.data.layout import Layout, as_text, find_layout, text_cells
from fmixbert.data.leaks import find_leak, rating_affixes
from fmixbert.data.names import listed
from fmixbert.data.ratings import MAX_UNREADABLE_SHARE, UNREADABLE, Reading, class_of, read_ratings
from fmixbert.data.sources import SourceFile, source_files
from fmixbert.data.tables import OVERFLOWS, ROW, cells, read_batches
from fmixbert.settings.data import DataSettings

NO_TEXT = "no text"
PLACEHOLDER = "site placeholder"
SHIFTED = "more cells than the header"
_MAX_SLICES = 200
_MIN_ROWS_TO_REUSE_A_LAYOUT = 20
_IS_USABLE = pl.col("dropped").is_null()


@dataclass(frozen=True)
class Export:
    """An export's rows, and what was learnt in reading them.

    `rows` has file, row, id, text, cells, key, views, slices, date, rating (as written), stars,
    is_polarity, label, corrected and dropped (the reason, or null).
    """

    rows: pl.DataFrame
    layout: Layout  # of the first file that has rows
    cleaning: Cleaning
    encodings: list[str]
    notes: list[str]
    problems: list[str]  # unclear columns and scales
    slice_spellings: dict[str, str]  # each slice's value as it was first written
    leak: str | None = None  # how the text gives the rating away, if it still does
    corrections: pl.DataFrame = field(default_factory=NO_CORRECTIONS.clone)
    unmatched_corrections: int = 0

    @cached_property
    def usable(self) -> pl.DataFrame:
        return self.rows.filter(_IS_USABLE)

    @property
    def dropped(self) -> pl.DataFrame:
        return self.rows.filter(~_IS_USABLE).select("file", "row", reason="dropped")

    @property
    def unreadable(self) -> pl.Series:
        """The ratings that could not be read, as they were written."""
        return self.usable["rating"].filter(self.usable["stars"] == UNREADABLE)

    def describe_unreadable(self) -> str:
        return describe_unreadable(Counter(self.unreadable), self.layout)

    def raise_problems(self) -> None:
        """Refuse an export whose columns or ratings were not understood."""
        if self.problems:
            raise InputError("\n".join(self.problems))
        if len(self.unreadable) > MAX_UNREADABLE_SHARE * self.usable["stars"].count():
            raise InputError(self.describe_unreadable())


def describe_unreadable(counts: Mapping[str, int], layout: Layout) -> str:
    """Say which ratings could not be read, given the number of rows that hold each."""
    commonest = sorted(counts, key=lambda cell: (counts[cell], cell), reverse=True)[:5]
    return (
        f"{sum(counts.values()):,} values of {layout.rating!r} are neither 1 to 5 stars nor a "
        f"polarity, such as {listed([one[:20] for one in commonest])}. Say what they mean, as in "
        "--set 'data.mapping={poor: 1, great: 5, unsure: null}', or choose another column "
        "with --rating (or --rating none)."
    )


def read_export(
    location: str,
    settings: DataSettings,
    cleaning: Cleaning | None = None,
    trained_on: Sequence[str] = (),
) -> Export:
    """Read an export, rated or not, with the user's corrections applied.

    Pass a model's `cleaning` and `trained_on` columns to read the text as that model does.
    Otherwise the newest cleaning is used, and extended by the wording that the site added.
    """
    export = Reader(settings, cleaning or Cleaning(CLEANING_VERSION), trained_on).read(location)
    if cleaning is None:
        export = _without_added_wording(export)
        export = replace(export, leak=find_leak(export.usable))
    corrections = read_corrections(settings, export.cleaning)
    matched, unmatched = match_corrections(corrections, [export.usable])
    label = class_of(pl.col("stars"), settings.classes)
    return replace(
        export,
        rows=apply_corrections(export.rows, matched).with_columns(label=label),
        corrections=corrections.select("text", label=label),
        unmatched_corrections=unmatched,
    )


class Reader:
    """Reads an export's files one by one, and gathers what they have to report.

    What a rating or a date means depends on the whole column. So rows are read in two passes:
    `scan` yields batches with those cells as written, and `complete` interprets each afterwards.
    """

    def __init__(self, settings: DataSettings, cleaning: Cleaning, trained_on: Sequence[str]):
        placeholders = tuple(dict.fromkeys([*cleaning.placeholders, *settings.placeholders]))
        self.cleaning = replace(cleaning, placeholders=placeholders)
        self.settings, self.trained_on = settings, trained_on
        self.files: list[SourceFile] = []
        self.layouts: dict[str, Layout] = {}  # of the rated files that have rows
        self.dates = DateColumn(settings.date or "")
        self.slice_spellings: dict[str, str] = {}
        self._problems: list[str] = []
        self._readings: list[Reading] = []  # of each file's ratings
        self._in_lower_case: dict[str, str] = {}
        self._known: dict[tuple[object, ...], Layout] = {}
        self._first: Layout | None = None

    @property
    def layout(self) -> Layout:
        return next(iter(self.layouts.values()), self._first or Layout())

    @property
    def problems(self) -> list[str]:
        return (self._problems or self._missing_ratings())[:3]

    def read(self, location: str) -> Export:
        scanned = list(self.scan(location))
        rows = pl.concat(self.complete(*batch) for batch in scanned)
        self.dates.check()
        notes = [*(note for file in self.files for note in file.notes)][:3]
        return Export(
            rows=rows,
            layout=self.layout,
            cleaning=self.cleaning,
            encodings=sorted({file.encoding for file in self.files if file.encoding}),
            notes=[*notes, *self.layout.notes],
            slice_spellings=self.slice_spellings,
            problems=self.problems,
        )

    def scan(self, location: str) -> Iterator[tuple[int, pl.DataFrame]]:
        """Yield each batch of rows, after the number of its file."""
        settings = self.settings
        places = [(location, True), *([(settings.unrated, False)] if settings.unrated else [])]
        for place, is_rated in places:
            for file in source_files(place, settings.max_gigabytes):
                self.files.append(file)
                for rows in self._scan_file(file, is_rated):
                    yield len(self.files) - 1, rows

    def complete(self, file_number: int, rows: pl.DataFrame) -> pl.DataFrame:
        """Give a scanned batch its file, stars and days, and its slices in lower case."""
        reading = self._readings[file_number]
        return rows.with_columns(
            pl.col("slices").list.eval(pl.element().replace(self._in_lower_case)),
            date=self.dates.days(rows["date"]) if self.settings.date else pl.lit(None, pl.Date),
            file=pl.lit(self.files[file_number].name),
            stars=pl.col("rating").replace_strict(
                reading.stars, default=None, return_dtype=pl.Float64
            ),
            is_polarity=pl.lit(reading.is_polarity),
        )

    def _missing_ratings(self) -> list[str]:
        """Name a file that lacks the rating which the others have: it was probably renamed."""
        without = [name for name, layout in self.layouts.items() if not layout.rating]
        if len(without) in (0, len(self.layouts)):
            return []
        return [
            f"{without[0]} has no rating column, and other files of the export do. Name the "
            "column with --rating, or move the file out and pass it as --unrated."
        ]

    def _scan_file(self, file: SourceFile, is_rated: bool) -> Iterator[pl.DataFrame]:
        batches = map(_without_blank_rows, read_batches(file, self.settings))
        first = next(batches)
        layout, counts = self._layout(first, file, is_rated), Counter[str]()
        for batch in chain([first], batches):
            rows = self._extract(batch, layout)
            ratings = rows["rating"].filter(rows["dropped"].is_null())
            counts.update(dict(ratings.value_counts().iter_rows()))
            self._note_slices(rows["slices"])
            self.dates.observe(rows["date"])
            yield rows
        reading = read_ratings(counts, self.settings, layout.is_label)
        if reading.other_scale:
            self._problems.append(_other_scale(file, layout, reading.other_scale))
        self._readings.append(reading)

    def _note_slices(self, slices: pl.Series) -> None:
        """Merge slices that differ only in letter case, and keep each one's first spelling."""
        for written in slices.explode(empty_as_null=False).unique(maintain_order=True):
            prefixes = (f"{name}: " for name in self.settings.slices)
            column = next(one for one in prefixes if written.startswith(one))
            value = written.removeprefix(column)
            self._in_lower_case[written] = column + value.lower()
            self.slice_spellings.setdefault(column + value.lower(), value)
        if len(self.slice_spellings) > _MAX_SLICES:
            raise InputError(
                f"The columns in --slice have at least {len(self.slice_spellings):,} values, and "
                f"the limit is {_MAX_SLICES}. Name columns of categories, not of names or ids."
            )

    def _layout(self, first: pl.DataFrame, file: SourceFile, is_rated: bool) -> Layout:
        """Find a file's layout. Files with the same columns are read alike."""
        shape = (is_rated, *first.columns)
        layout = self._known.get(shape) or find_layout(
            first, file, self.settings, is_rated, self.trained_on
        )
        if layout.problem:
            self._problems.append(layout.problem)
        elif first.height >= _MIN_ROWS_TO_REUSE_A_LAYOUT and file.has_header:
            self._known[shape] = layout
        if is_rated and first.height:
            self.layouts[file.name] = layout
        self._first = self._first or layout
        return layout

    def _extract(self, batch: pl.DataFrame, layout: Layout) -> pl.DataFrame:
        def value(name: str | None) -> pl.Expr:
            # A shifted row's cells belong to other columns, perhaps to names or ids.
            written = as_text(batch, name).str.strip_chars() if name else pl.lit("")
            return pl.when(~batch[OVERFLOWS]).then(written).otherwise(pl.lit(""))

        raw = text_cells(batch, layout.text) or [pl.repeat("", batch.height, eager=True)]
        texts = list(map(self.cleaning, *(column.to_list() for column in raw)))
        views = [
            pl.Series(map(self.cleaning, column), dtype=pl.String)
            for column in text_cells(batch, layout.views)
        ]
        slices = [
            pl.when(value(name) != "").then(f"{given}: " + value(name).str.slice(0, 60))
            for name, given in zip(layout.slices, self.settings.slices, strict=False)
        ]
        no_list = pl.lit([], pl.List(pl.String))
        return pl.DataFrame({"row": batch[ROW], **_keyed(texts)}).with_columns(
            id=pl.when(value(layout.id) != "").then(value(layout.id)),
            cells=pl.when((len(raw) > 1) | (pl.col("text") != raw[0])).then(pl.concat_list(raw)),
            slices=pl.concat_list(slices).list.drop_nulls() if slices else no_list,
            date=value(layout.date),
            views=pl.concat_list(views) if views else no_list,
            rating=value(layout.rating),
            dropped=pl.when(batch[OVERFLOWS])
            .then(pl.lit(SHIFTED))
            .when(pl.col("text") != "")
            .then(None)
            .when(pl.any_horizontal(column.str.contains(r"\S") for column in raw))
            .then(pl.lit(PLACEHOLDER))
            .otherwise(pl.lit(NO_TEXT)),
        )


def _other_scale(file: SourceFile, layout: Layout, scale: str) -> str:
    looks = f"from {' to '.join(scale.rsplit('-', 1))}" if "-" in scale else f"out of {scale}"
    option = f"--scale={scale}" if scale.startswith("-") else f"--scale {scale}"
    message = (
        f"{file.name}: {layout.rating!r} looks like scores {looks}, not 1 to 5 stars. "
        f"If so, give {option}."
    )
    if scale == "0-5":
        return f"{message} If 0 means unrated, give --set 'data.mapping={{0: null}}'."
    return message


def _without_added_wording(export: Export) -> Export:
    """Extend the cleaning by what this export's site adds to the reviews, and clean them again."""
    prefixes, suffixes = rating_affixes(export.usable)
    links, notices = boilerplate.trailing_links(export.usable), boilerplate.notices(export.usable)
    found = {
        "gives the rating away": prefixes + suffixes,
        "looks like the site's own": links + notices,
    }
    notes = [
        f"Wording that {reason} is removed: {listed([one.strip() for one in wording], 3)}."
        for reason, wording in found.items()
        if wording
    ]
    if not notes:
        return export
    placeholders = export.cleaning.placeholders + notices
    cleaning = Cleaning(CLEANING_VERSION, placeholders, prefixes, suffixes + links)
    rows = export.rows.with_columns(cells=RAW_CELLS)
    texts = [cleaning(*cells) for cells in rows["cells"].to_list()]
    rows = rows.with_columns(**_keyed(texts)).with_columns(
        dropped=pl.coalesce("dropped", pl.when(pl.col("text") == "").then(pl.lit(PLACEHOLDER)))
    )
    return replace(export, rows=rows, cleaning=cleaning, notes=export.notes + notes)


def _keyed(texts: list[str]) -> dict[str, pl.Series]:
    keys = pl.Series(list(map(text_key, texts)), dtype=pl.UInt64)
    return {"text": pl.Series(texts, dtype=pl.String), "key": keys}


def _without_blank_rows(batch: pl.DataFrame) -> pl.DataFrame:
    has_value = [
        column.str.contains(r"\S") if column.dtype == pl.String else column.is_not_null()
        for column in cells(batch)
    ]
    return batch.filter(pl.any_horizontal(pl.col(OVERFLOWS), *has_value))
