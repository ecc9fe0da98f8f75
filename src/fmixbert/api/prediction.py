"""Scoring a file batch by batch, in memory that does not grow with its length."""

import os
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from pydantic import BaseModel

from fmixbert.api.frames import Data, as_location
from fmixbert.api.loading import ModelReference
from fmixbert.core.process import keep_freed_memory
from fmixbert.core.progress import progress_bar, status
from fmixbert.data.batches import TextBatch, text_batches
from fmixbert.data.writers import check_output, write_table
from fmixbert.lookup import finding
from fmixbert.monitoring.counts import UNRATED, Share, count, has_both_classes, negative_share
from fmixbert.monitoring.drift import check_language
from fmixbert.monitoring.vocabulary import LANGUAGE_SAMPLE, count_languages
from fmixbert.settings.layers import settings_from
from fmixbert.settings.scoring import FILE_SETTINGS

if TYPE_CHECKING:
    from fmixbert.model.scorer import Scorer

_NO_TEXT = "without text"
_LANGUAGE_ALPHA = 0.2  # A warning costs less than an alarm, so even a lone review can raise one.


class PredictionSummary(BaseModel):
    """The keys of `predict --json`."""

    output: str
    model: str
    rows: int
    counts: dict[str, int]
    threshold: float | None
    # Of the rows with text. None if the model's errors on such reviews are unknown.
    negative_share: Share | None
    warnings: list[str]

    @property
    def scored(self) -> int:
        return self.rows - self.counts.get(_NO_TEXT, 0)


def predict(
    data: Data,
    output: str | os.PathLike[str],
    model: ModelReference = "champion",
    threshold: float | None = None,
    **options: Any,
) -> PredictionSummary:
    """Write the input's columns, `sentiment` and `p_<class>` to `output`, one row for each row.

    The options are those of `fmixbert predict`.
    """
    settings = settings_from(options, reads=("name", *FILE_SETTINGS))
    output = Path(output).expanduser()
    with as_location(data) as location:
        check_output(output, location)
        with finding(str(model), settings.name, with_reference=True) as found:
            scorer = found.scorer(threshold, settings.data.placeholders)
            reference = found.reference()
        keep_freed_memory()

        def batches() -> Iterator[TextBatch]:
            return text_batches(location, settings.data, scorer.manifest.text_columns)

        rows, columns, languages = _first_pass(batches(), scorer)
        language = check_language(languages, reference, _LANGUAGE_ALPHA)
        warnings = [language.detail] if language.drifted else []
        for warning in warnings:
            status(f"Warning: {warning}")
        tally = _Tally(scorer)
        with progress_bar("scoring", rows) as advance:
            write_table((tally.score(batch, columns, advance) for batch in batches()), output)
    errors, share = np.array(reference.rows), None
    if tally.scores.any() and has_both_classes(errors) and not language.drifted:
        share = negative_share(tally.scores, errors, by_flag=not reference.has_scores)
    return PredictionSummary(
        output=str(output),
        model=found.title,
        rows=rows,
        counts=dict(sorted(tally.sentiments.items())),
        threshold=scorer.threshold,
        negative_share=share,
        warnings=warnings,
    )


def _first_pass(
    batches: Iterator[TextBatch], scorer: "Scorer"
) -> tuple[int, pl.DataFrame, dict[str, int]]:
    """Return the number of rows, all the files' columns, and the languages of a sample.

    This also finds the input's faults before any time is spent on scoring.
    """
    rows, columns, languages = 0, [], Counter[str]()
    for batch in batches:
        rows += batch.table.height
        columns.append(batch.table.clear())
        sample = scorer.clean(batch.cells[:: batch.table.height // LANGUAGE_SAMPLE + 1])
        languages.update(count_languages(pl.Series(sample, dtype=pl.String)))
    return rows, pl.concat(columns, how="diagonal_relaxed"), languages


class _Tally:
    """Scores batches, and counts their answers and scores."""

    def __init__(self, scorer: "Scorer") -> None:
        self.scorer = scorer
        self.sentiments: Counter[str] = Counter()
        self.scores = count([], [], [])

    def score(
        self, batch: TextBatch, columns: pl.DataFrame, advance: Callable[[int], None]
    ) -> pl.DataFrame:
        result = pl.DataFrame(self.scorer.predict(batch.cells, advance), nan_to_null=True)
        result = result.cast({"sentiment": pl.String})
        self.sentiments.update(result["sentiment"].fill_null(_NO_TEXT))
        probabilities = result.drop("sentiment").drop_nulls().to_numpy()
        # The model's errors were measured at its own threshold.
        answers = self.scorer.with_threshold(None).answers(np.log(probabilities.clip(1e-300)))
        self.scores += count(np.full(len(answers), UNRATED), answers == 0, probabilities[:, 0])
        own = pl.concat([columns, batch.table], how="diagonal_relaxed")
        result = result.with_columns(pl.col(pl.Float64).round(6))
        return _renamed_apart(own, result.columns).hstack(result)


def _renamed_apart(own: pl.DataFrame, taken: list[str]) -> pl.DataFrame:
    """Keep an input column named like one of ours, such as `sentiment`, as `sentiment_input`."""
    for name in taken:
        if name in own.columns:
            free = f"{name}_input"
            while free in own.columns:
                free += "_input"
            own = own.rename({name: free})
    return own
