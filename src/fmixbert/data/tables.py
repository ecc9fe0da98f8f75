"""Reading any supported file as a stream of frames, each row with its number in the source."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from typing import Any, TextIO

import fastexcel
import polars as pl

from fmixbert.core.errors import InputError
from fmixbert.core.text import tidy
from fmixbert.data.decoding import open_text
from fmixbert.data.headers import HEAD_ROWS, find_header, recurring_forms
from fmixbert.data.json_records import json_table
from fmixbert.data.names import listed, numbered, roles_named
from fmixbert.data.sources import TABLE_SUFFIXES, SourceFile
from fmixbert.settings.data import DataSettings

ROW = "__row__"
# True where a row has more cells than the header, so that none can be trusted to be in its column.
OVERFLOWS = "__overflows__"
BATCH_ROWS = 50_000
MAX_TEXT_CHARACTERS = 100_000
_BATCH_BYTES = 50_000_000
_ROWS_AT_ONCE = 1000
_NO_SEPARATOR = "\x1f"
_FASTTEXT_LINE = re.compile(r"(__label__\S+)\s*(.*)", re.DOTALL)
# Spark and MySQL write \" inside a quoted cell, where the standard has "".
_ESCAPED_QUOTE = re.compile(r'\\"[^",;\t|\r\n]')
_QUOTED_CELL = re.compile(r'"((?:[^"]|"")*+)"')


def read_batches(file: SourceFile, settings: DataSettings) -> Iterator[pl.DataFrame]:
    """Yield at least one frame. Cells are text, except that Parquet keeps its types."""
    if file.suffix == ".parquet":
        return _parquet(file)
    if file.suffix == ".xlsx":
        return _grid(_sheet_rows(file, settings), file, settings)
    if file.suffix in (".json", ".jsonl", ".ndjson"):
        names, rows = json_table(file, settings)
        return _frames(((*row, number, False) for number, row in rows), _distinct_names(names))
    if file.suffix in (".csv", ".tsv", ".txt", ""):
        return _delimited(file, settings)
    raise InputError(
        f"{file.name} is not in a format that can be read. "
        f"Save it as one of: {', '.join(TABLE_SUFFIXES)}."
    )


def cells(batch: pl.DataFrame) -> pl.DataFrame:
    """Return the file's own columns."""
    return batch.drop(ROW, OVERFLOWS)


def _delimited(file: SourceFile, settings: DataSettings) -> Iterator[pl.DataFrame]:
    with open_text(file, settings.encoding, settings.skip_damaged) as text:
        head = list(islice(_lines(text), 4 * HEAD_ROWS))
        if head and all(_FASTTEXT_LINE.match(line) for line in head if line.strip()):
            yield from _frames(_fasttext_rows(_lines(text)), ["label", "text"])
            return
        separator = max((_NO_SEPARATOR, *",;\t|"), key=lambda one: _fit(head, one, settings))
        if settings.quoted and separator in ";\t|" and _has_a_row_a_line(_lines(text), separator):
            yield from _grid((_split(line, separator) for line in _lines(text)), file, settings)
            return
        quoting: Any = csv.QUOTE_MINIMAL if settings.quoted else csv.QUOTE_NONE
        # Strict, because a quote that is never closed would swallow the rows after it.
        reader = csv.reader(
            _lines(text),
            delimiter=separator,
            skipinitialspace=True,
            strict=True,
            quoting=quoting,
            escapechar="\\" if settings.quoted and _ESCAPED_QUOTE.search("".join(head)) else None,
        )
        try:
            yield from _grid(reader, file, settings)
        except csv.Error as error:
            raise InputError(
                f"{file.name} cannot be read at line {reader.line_num}: {error}. A quote is out of "
                f"place, or a cell is past the limit of {MAX_TEXT_CHARACTERS:,} characters. Mend "
                "the line, or use --set data.quoted=false if the file never quotes its cells."
            ) from error


def _lines(text: TextIO) -> Iterator[str]:
    """Return the lines from the start, without a byte order mark."""
    text.seek(0)
    first = text.readline().removeprefix("\ufeff")
    return chain([first] if first else [], text)


def _fasttext_rows(lines: Iterable[str]) -> Iterator[Sequence[object]]:
    for number, line in enumerate(lines, 1):
        found = _FASTTEXT_LINE.match(line)
        label, text = found.groups() if found else ("", line)
        if line.strip():
            yield label, text.strip(), number, False


def _fit(lines: list[str], separator: str, settings: DataSettings) -> tuple[int, bool, float]:
    """Rate how much the lines look like a table when they are split on `separator`."""
    rows: list[list[str]] = []
    with suppress(csv.Error):  # The wrong separator can make one giant cell.
        rows.extend(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    head = rows[:HEAD_ROWS]
    header = find_header(head, settings.column_names)
    names = [] if header is None else head[header]
    widths = [len(row) for row in rows[header:] if row]
    if not widths:
        return 0, False, 0
    width = len(names) or max(widths, key=widths.count)
    regular = widths.count(width) / len(widths)
    # Sentences split on their commas too, but give neither a header nor a column of ratings.
    has_columns = bool(names) or any("9" in "".join(one) for one in recurring_forms(head).values())
    is_table = width > 1 and regular > 0.5 and (has_columns or separator != ",")
    return roles_named(names, settings.column_names), is_table, regular


def _has_a_row_a_line(lines: Iterable[str], separator: str) -> bool:
    """Return whether every line, below any title, has the same number of separators.

    Then no cell spans lines, and a quote that seems to is an ordinary character.
    """
    quoted_separator = re.compile(
        rf'(?:^|[{separator}])"(?:[^"]|"")*?[{separator}](?:[^"]|"")*+"(?:[{separator}]|\s*$)'
    )
    counts = (
        0 if '"' in line and quoted_separator.search(line) else line.count(separator)
        for line in lines
        if line.strip()
    )
    head = list(islice(counts, HEAD_ROWS))
    width = max(head, default=0)
    body = chain(head[head.index(width) :], counts) if width else [None]
    return head.count(width) > len(head) / 2 and all(count == width for count in body)


def _split(line: str, separator: str) -> list[str]:
    row = [cell.lstrip(" ") for cell in line.rstrip("\r\n").split(separator)]
    if '"' not in line:
        return row
    quoted = map(_QUOTED_CELL.fullmatch, row)
    return [
        one[1].replace('""', '"') if one else cell for one, cell in zip(quoted, row, strict=True)
    ]


def _grid(
    rows: Iterable[Sequence[str]], file: SourceFile, settings: DataSettings
) -> Iterator[pl.DataFrame]:
    rows = iter(rows)
    head = list(islice(rows, HEAD_ROWS))
    header = _header_index(head, settings)
    if header is None:
        start, header_row = 0, None
        names = [numbered(position + 1) for position in range(_usual_width(head))]
        if names:
            file.has_header = False
            file.notes.append(f"{file.name} has no header, so its columns are numbered from 1.")
    else:
        start, header_row = header + 1, head[header]
        names = _distinct_names(header_row)
    width = len(names)
    records = (
        (*row[:width], *[""] * (width - len(row)), number, any(map(str.strip, row[width:])))
        for number, row in enumerate(chain(head[start:], rows), start + 1)
        # In a one-column file an empty line is a review without text. Elsewhere it is no row,
        # and nor is a header that was repeated when files were joined.
        if width == 1 or ((len(row) > 1 or "".join(row).strip()) and row != header_row)
    )
    return _frames(records, names)


def _header_index(head: Sequence[Sequence[str]], settings: DataSettings) -> int | None:
    if settings.header is None:
        return find_header(head, settings.column_names)
    if settings.header > len(head):
        raise InputError(f"data.header must be a row from 1 to {len(head)}, or 0 for no header.")
    return settings.header - 1 if settings.header else None


def _usual_width(head: Sequence[Sequence[str]]) -> int:
    widths = sorted((len(row) for row in head if row), reverse=True)
    return max(widths, key=widths.count, default=0)


def _distinct_names(header: Sequence[str]) -> list[str]:
    names: dict[str, None] = {}
    for position, cell in enumerate(header, 1):
        name = tidy(cell) or numbered(position)
        while name in names or name in (ROW, OVERFLOWS):
            name = f"{name}_{position}"
        names[name] = None
    return list(names)


def _frames(records: Iterator[Sequence[object]], names: list[str]) -> Iterator[pl.DataFrame]:
    """Gather rows into frames that are bounded in bytes too, since texts may be long."""
    schema = pl.Schema({**dict.fromkeys(names, pl.String), ROW: pl.Int64, OVERFLOWS: pl.Boolean})
    parts: list[pl.DataFrame] = []
    rows, size, is_first = 0, 0.0, True
    while chunk := list(islice(records, min(_ROWS_AT_ONCE, BATCH_ROWS))):
        parts.append(pl.DataFrame(chunk, schema, orient="row"))
        rows += len(chunk)
        size += parts[-1].estimated_size() + 16 * len(chunk) * len(names)
        if rows >= BATCH_ROWS or size >= _BATCH_BYTES:
            yield pl.concat(parts, rechunk=True)
            parts, rows, size, is_first = [], 0, 0, False
    if parts or is_first:
        yield pl.concat([schema.to_frame(), *parts], rechunk=True)


def _sheet_rows(file: SourceFile, settings: DataSettings) -> Iterator[Sequence[str]]:
    """Return the rows of the named sheet, or of the one whose header looks most like reviews'."""
    try:
        workbook = fastexcel.read_excel(file.path.read_bytes())
        load = partial(workbook.load_sheet, header_row=None, skip_rows=0, dtypes="string")
        names = [name for name in workbook.sheet_names if settings.sheet in (None, name)]
        sheets = [load(name).to_polars().fill_null("") for name in names]
    except fastexcel.FastExcelError as error:
        raise InputError(f"{file.name} is not a readable workbook. Export it again.") from error
    heads = [sheet.head(HEAD_ROWS).rows() for sheet in sheets]
    fits = [
        max((roles_named(row, settings.column_names) for row in head), default=-1) for head in heads
    ]
    if not fits or fits.count(max(fits)) > 1:
        raise InputError(
            f"{file.name} has the sheets {listed(workbook.sheet_names)}. "
            "Name the one that holds the reviews with --set data.sheet=NAME."
        )
    return sheets[fits.index(max(fits))].iter_rows()


def _parquet(file: SourceFile) -> Iterator[pl.DataFrame]:
    try:
        table = pl.scan_parquet(file.path, glob=False)
        file.is_upload = ROW in table.collect_schema()  # It keeps its source's numbers.
        if not file.is_upload:
            table = table.with_row_index(ROW, 1).with_columns(
                pl.col(ROW).cast(pl.Int64), pl.lit(False).alias(OVERFLOWS)
            )
        if table.select(pl.len()).collect().item() == 0:
            yield table.collect()
        else:
            yield from table.collect_batches(chunk_size=BATCH_ROWS)
    except pl.exceptions.PolarsError as error:
        raise InputError(f"{file.name} is not readable Parquet. Export it again.") from error
