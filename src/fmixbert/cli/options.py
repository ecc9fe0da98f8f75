"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fmixbert.methods import METHODS

_COLUMNS, _SETTINGS = "Columns (found without these when it is clear)", "Settings"

Data = Annotated[
    str | None,
    Argument(
        help="A file, a folder or an s3:// address. Without it, a synthetic example.",
        show_default=False,
    ),
]
Text = Annotated[
    list[str] | None,
    Option(metavar="COL", help="The reviews. Repeat it to join columns.", rich_help_panel=_COLUMNS),
]
Rating = Annotated[
    str | None, Option(metavar="COL", help="1 to 5 stars.", rich_help_panel=_COLUMNS)
]
Label = Annotated[
    str | None,
    Option(metavar="COL", help="Polarity, instead of stars.", rich_help_panel=_COLUMNS),
]
Unrated = Annotated[
    str | None,
    Option(metavar="DATA", help="More reviews, without ratings.", rich_help_panel=_SETTINGS),
]
Encoding = Annotated[
    str | None, Option(metavar="NAME", help="The file's text encoding.", rich_help_panel=_SETTINGS)
]
Preset = Annotated[
    str,
    Option(
        metavar="NAME",
        help="quick, full, fmixbert-paper or mixmatchnl-paper.",
        rich_help_panel=_SETTINGS,
    ),
]
Method = Annotated[
    str | None,
    Option(metavar="NAME", help=f"One of {', '.join(METHODS)}.", show_default="f_mixbert"),
]
Baselines = Annotated[
    bool | None, Option(help="Also train and track the rest of the first paper's four.")
]
Config = Annotated[
    Path | None, Option(metavar="FILE", help="Settings as YAML.", rich_help_panel=_SETTINGS)
]
Set = Annotated[
    list[str] | None,
    Option(
        "--set", metavar="NAME=VALUE", help="One setting. Repeatable.", rich_help_panel=_SETTINGS
    ),
]
Json = Annotated[bool, Option("--json", help="Print one JSON object on stdout.")]
Verbose = Annotated[bool, Option("--verbose", help="Show the libraries' logs, and tracebacks.")]
KeepSteps = Annotated[bool, Option("--keep-steps", help="Keep each step's outputs after the run.")]
