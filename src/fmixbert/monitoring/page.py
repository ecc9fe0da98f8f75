"""The page that `monitor` writes."""

from datetime import date

from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from matplotlib.ticker import PercentFormatter

from fmixbert.monitoring.findings import Findings
from fmixbert.monitoring.tally import TO_LABEL
from fmixbert.report.drawing import GREY, ORANGE, figure
from fmixbert.report.page import render
from fmixbert.settings import Settings

_MONTHS_DRAWN = 24


def render_findings(findings: Findings, source: str, settings: Settings) -> str:
    figures: dict[str, str] = {}
    periods = findings.periods[-_MONTHS_DRAWN:]
    if len(periods) > 1:
        with figure(figures, "months", "", "share of complaints") as axes:
            months = date2num([date.fromisoformat(f"{one.value}-01") for one in periods])
            shares = [one.negative_share for one in periods]
            axes.plot(months, [one.estimate for one in shares], "o-", color=ORANGE, markersize=4)
            if findings.rated < findings.rows:
                low, high = [one.low for one in shares], [one.high for one in shares]
                axes.fill_between(months, low, high, color=ORANGE, alpha=0.15, label="likely range")
            if findings.training_share is not None:
                axes.axhline(
                    findings.training_share, color=GREY, linestyle=":", label="in training"
                )
            ticks = AutoDateLocator(minticks=2, maxticks=7)
            axes.xaxis.set_major_locator(ticks)
            axes.xaxis.set_major_formatter(ConciseDateFormatter(ticks, show_offset=False))
            axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
            axes.set_ylim(bottom=0)
    return render(
        "monitoring/monitor.html",
        settings,
        findings=findings,
        source=source,
        figures=figures,
        to_label=TO_LABEL,
    )
