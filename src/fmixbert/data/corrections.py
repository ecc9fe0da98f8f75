"""The labels that a person has checked. They outrank the export's ratings."""

from collections.abc import Iterable

import polars as pl

from fmixbert.core.errors import InputError
from fmixbert.core.text import Cleaning, text_key
from fmixbert.data.layout import as_text
from fmixbert.data.names import named_column
from fmixbert.data.ratings import is_empty, names_a_class, polarity, stars_in
from fmixbert.data.sources import SourceFile, source_files
from fmixbert.data.tables import OVERFLOWS, ROW, cells, read_batches
from fmixbert.settings.data import DataSettings

# A spreadsheet saves the file in its own way, so the export's encoding and sheet do not apply.
CORRECTIONS_FORMAT = DataSettings(text=["text"], rating="corrected")
_SCHEMA = pl.Schema(
    {
        "text": pl.String(),
        "key": pl.UInt64(),
        "own_key": pl.UInt64(),
        "stars": pl.Float64(),
        "is_polarity": pl.Boolean(),
    }
)
_LETTERS = pl.col("text").str.replace_all("[^A-Za-z0-9]+", "").str.to_lowercase()
_MIN_ASCII_LETTERS = 20  # Fewer do not identify a review.


def read_corrections(settings: DataSettings, cleaning: Cleaning) -> pl.DataFrame:
    """Return the stars of each corrected text. Of several corrections of a text, the last holds.

    A text is matched once cleaned (`key`), or as it stands if it came from our lists (`own_key`).
    """
    records = []
    if settings.corrections:
        for file in source_files(settings.corrections, settings.max_gigabytes):
            for batch in read_batches(file, CORRECTIONS_FORMAT):
                for text, stars, is_class in _judged_rows(batch, file):
                    cleaned = cleaning(text)
                    records.append((cleaned, text_key(cleaned), text_key(text), stars, is_class))
    corrections = pl.DataFrame(records, _SCHEMA, orient="row")
    return corrections.unique("key", keep="last", maintain_order=True)


def match_corrections(
    corrections: pl.DataFrame, usable: Iterable[pl.DataFrame]
) -> tuple[pl.DataFrame, int]:
    """Find the corrected texts among batches of usable rows.

    Return the corrections by the rows' own keys, and how many corrections found no row.
    """
    wanted = pl.concat([corrections["key"], corrections["own_key"]]).implode()
    letters = corrections.select(_LETTERS).to_series().implode()
    found = _SCHEMA.to_frame().select("key", "text")
    for batch in usable if corrections.height else ():
        near = batch.filter(pl.col("key").is_in(wanted) | _LETTERS.is_in(letters))
        found = pl.concat([found, near.select("key", "text")]).unique()
    keys = found["key"].implode()
    candidates = (pl.when(pl.col(one).is_in(keys)).then(one) for one in ("own_key", "key"))
    matched = corrections.with_columns(key=pl.coalesce(candidates))
    if matched["key"].has_nulls():
        matched = _matched_by_ascii(matched, found)
    matched = matched.drop_nulls("key")
    latest = matched.drop("text", "own_key").unique("key", keep="last")
    return latest, len(corrections) - len(matched)


def apply_corrections(rows: pl.DataFrame, matched: pl.DataFrame) -> pl.DataFrame:
    """Return the rows with `corrected` and their new stars."""
    if matched.is_empty():
        return rows.with_columns(corrected=False)
    joined = rows.join(matched, on="key", how="left", suffix="_corrected", maintain_order="left")
    rows = joined.with_columns(
        corrected=pl.col("stars_corrected").is_not_null(),
        stars=pl.coalesce("stars_corrected", "stars"),
        is_polarity=pl.coalesce("is_polarity_corrected", "is_polarity"),
    )
    return rows.drop("stars_corrected", "is_polarity_corrected")


def _matched_by_ascii(corrections: pl.DataFrame, usable: pl.DataFrame) -> pl.DataFrame:
    """Fill in the keys of texts whose accents or emoji a spreadsheet has garbled in saving."""
    originals = (
        usable.filter(pl.col("text").str.contains("[^[:ascii:]]"))
        .select(original="key", letters=_LETTERS)
        .filter(pl.col("letters").str.len_bytes() >= _MIN_ASCII_LETTERS)
        .unique()
        .unique("letters", keep="none")
    )
    joined = corrections.with_columns(letters=_LETTERS).join(
        originals, on="letters", how="left", maintain_order="left"
    )
    return joined.with_columns(key=pl.coalesce("key", "original")).drop("letters", "original")


def _judged_rows(batch: pl.DataFrame, file: SourceFile) -> list[tuple[str, float, bool]]:
    """Return the text, the stars and whether a class was named, for the rows that are judged."""
    try:
        texts, verdicts = (
            as_text(batch, named_column(cells(batch).columns, name))
            for name in CORRECTIONS_FORMAT.column_names
        )
    except InputError as error:
        raise InputError(f"Corrections need `text` and `corrected`. {file.name}: {error}") from None
    judged = []
    for row, overflows, text, verdict in zip(
        batch[ROW], batch[OVERFLOWS], texts, verdicts, strict=True
    ):
        if overflows:
            raise InputError(f"Row {row} of {file.name} has more cells than the header.")
        if is_empty(verdict):
            continue
        is_class = names_a_class(verdict)
        stars = polarity(verdict) if is_class else stars_in(verdict)
        if stars is None:
            raise InputError(
                f"Row {row} of {file.name} is corrected to {verdict[:30]!r}. Write negative, "
                "neutral, positive or 1 to 5 stars, or leave the cell empty."
            )
        judged.append((text.removeprefix("'"), stars, is_class))  # As `write_table` escapes it.
    return judged
