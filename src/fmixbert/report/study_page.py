"""A study's report, with its tables as CSV and Markdown and its figures as SVG."""

from itertools import cycle
from pathlib import Path

from fmixbert.data.writers import write_table
from fmixbert.report.drawing import BLUE, GREY, ORANGE, figure
from fmixbert.report.page import render
from fmixbert.settings import Settings
from fmixbert.study.records import CELLS_CSV, SUMMARY_CSV, TABLES_MARKDOWN, StudyOutcome
from fmixbert.study.tables import Table, cell_rows, study_tables, summary_rows

_COLOURS = [GREY, BLUE, "#2a8a6b", ORANGE, "#7d4fa8", "#1d2530", "#b89a1e"]
_MARKERS = "osD^vP"
_AXES = {"ratio": "class ratio", "share": "labelled share of the training rows", "alpha": "alpha"}


def write_study(study: StudyOutcome, settings: Settings, folder: Path) -> str:
    """Write the files into `folder`, and return the page."""
    tables = study_tables(study.results, settings)
    figures = _draw(tables)
    write_table([cell_rows(study.results)], folder / CELLS_CSV)
    write_table([summary_rows(tables)], folder / SUMMARY_CSV)
    sections = (f"## {table.title}\n\n{table.markdown()}\n" for table in tables)
    (folder / TABLES_MARKDOWN).write_text("\n".join(sections), encoding="utf-8")
    (folder / "figures").mkdir(exist_ok=True)
    for name, svg in figures.items():
        (folder / "figures" / f"{name}.svg").write_text(svg, encoding="utf-8")
    draws = dict.fromkeys(result.cell.draw for result in study.results)
    return render(
        "study.html",
        settings,
        study=study,
        export=study.lineages[0].export,
        draws=list(zip(draws, study.lineages, strict=True)),
        tables=tables,
        figures=figures,
    )


def _draw(tables: list[Table]) -> dict[str, str]:
    drawn: dict[str, str] = {}
    for table in tables:
        with figure(drawn, table.name, _AXES[table.axis], table.measure.title) as axes:
            looks = zip(table.rows.items(), cycle(_COLOURS), cycle(_MARKERS))
            for place, ((title, row), colour, marker) in enumerate(looks):
                # Set a little apart, so that one method's bar does not hide another's.
                shift = (place - (len(table.rows) - 1) / 2) * 0.24 / len(table.rows)
                axes.errorbar(
                    [column + shift for column in range(len(row))],
                    [entry.mean for entry in row],
                    [entry.spread for entry in row],
                    label=title,
                    color=colour,
                    marker=marker,
                    markersize=4.5,
                    elinewidth=0.8,
                )
            axes.set_xticks(range(len(table.columns)), table.columns)
            axes.set(xlim=(-0.4, len(table.columns) - 0.6), ylim=_shared_range(table, tables))
    return drawn


def _shared_range(table: Table, tables: list[Table]) -> tuple[float, float]:
    """One scale for both thresholds, since they are shown side by side."""
    pair = (one for one in tables if (one.axis, one.measure) == (table.axis, table.measure))
    entries = [entry for one in pair for row in one.rows.values() for entry in row if entry.scores]
    low = min((entry.mean - entry.spread for entry in entries), default=0)
    high = max((entry.mean + entry.spread for entry in entries), default=1)
    margin = max(0.05 * (high - low), 0.005)
    return low - margin, high + margin
