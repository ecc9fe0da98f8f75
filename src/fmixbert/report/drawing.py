"""What the figures of both reports share: one look, and SVG that can stand inside a page."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

BLUE, ORANGE, GREY = "#2563a8", "#c8591b", "#7b8491"
_STYLE: dict[Any, object] = {
    "svg.fonttype": "none",
    "font.family": "sans-serif",
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e8ebef",
    "legend.frameon": False,
}


@contextmanager
def figure(drawn: dict[str, str], name: str, x_label: str, y_label: str) -> Iterator[Axes]:
    """Yield axes to draw on, and then put the finished figure in `drawn`."""
    with matplotlib.rc_context({**_STYLE, "svg.hashsalt": name}):
        canvas = Figure(figsize=(4.9, 3.1), layout="constrained")
        axes = canvas.add_subplot(xlabel=x_label, ylabel=y_label)
        yield axes
        if entries := len(axes.get_legend_handles_labels()[0]):
            columns = 2 if entries == 4 else 3
            canvas.legend(
                loc="outside upper center", ncols=columns, columnspacing=1.2, handlelength=1.5
            )
        svg = io.StringIO()
        canvas.savefig(
            svg, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"])
        )
    drawn[name] = "<svg" + svg.getvalue().partition("<svg")[2]
